/* Runs the job in process, with no broker: from job.c, or from a SQL file if one is named.
 *
 *   purchases PARTITIONS users.csv purchases.csv [purchases.sql]
 *
 * Each line after a file's header is a Kafka message: a key, a comma and a value. */
#include "job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/sql.h>

enum { LINE_LIMIT = 1024, SCRIPT_LIMIT = 65536 };

static weir_status cannot_read(const char *path, weir_error **error) {
    char message[LINE_LIMIT];
    (void)snprintf(message, sizeof message, "cannot read %s", path);
    return weir_error_set(error, WEIR_IO, NULL, message);
}

static weir_status add_sql_job(weir_builder *builder, const char *path, weir_error **error) {
    static char text[SCRIPT_LIMIT];
    FILE *file = fopen(path, "r");
    if (!file) return cannot_read(path, error);
    size_t size = fread(text, 1, sizeof text, file);
    int is_whole = feof(file);
    (void)fclose(file);
    if (!is_whole) return cannot_read(path, error);
    weir_sql *sql = NULL;
    weir_status status = weir_sql_new(text, size, WEIR_OPTIONS(sql, .name = path), &sql, error);
    if (status == WEIR_OK) status = weir_sql_build(sql, builder, NULL, error);
    weir_sql_free(sql);
    return status;
}

static weir_status push_file(weir_driver *driver, const char *topic, const char *path,
                             weir_error **error) {
    FILE *file = fopen(path, "r");
    if (!file) return cannot_read(path, error);
    char line[LINE_LIMIT];
    weir_status status = WEIR_OK;
    for (int number = 0; status == WEIR_OK && fgets(line, sizeof line, file); number++) {
        size_t key_size = strcspn(line, ",\r\n");
        const char *value = line + key_size + (line[key_size] == ',');
        weir_record record = {.struct_size = sizeof record,
                              .topic = topic,
                              .key = {(const uint8_t *)line, key_size},
                              .value = {(const uint8_t *)value, strcspn(value, "\r\n")},
                              .partition = -1,
                              .offset = -1};
        if (number > 0) status = weir_driver_push(driver, &record, 1, error);
    }
    (void)fclose(file);
    return status;
}

static weir_status print_results(void *user, const weir_record *const *records, size_t count) {
    (void)user;
    for (size_t i = 0; i < count; i++) {
        const weir_record *r = records[i];
        printf("partition %" PRId32 ": %.*s,%.*s\n", r->partition, (int)r->key.size, r->key.data,
               (int)r->value.size, r->value.data);
    }
    return WEIR_OK;
}

static weir_status print_reject(void *user, const weir_event *event) {
    (void)user;
    const weir_record *r = event->record;
    printf("rejected (%s): %s partition %" PRId32 " offset %" PRId64 "\n",
           weir_reason_name(event->reason), r->topic, r->partition, r->offset);
    return WEIR_OK;
}

int main(int argc, char **argv) {
    long partitions = argc == 4 || argc == 5 ? strtol(argv[1], NULL, 10) : 0;
    if (partitions < 1 || partitions > 1000) {
        (void)fputs("usage: purchases PARTITIONS users.csv purchases.csv [purchases.sql]\n",
                    stderr);
        return 2;
    }
    weir_error *error = NULL;
    weir_status status = WEIR_OK;
    weir_builder *builder = weir_builder_new();
    if (argc == 5) {
        status = add_sql_job(builder, argv[4], &error);
    } else {
        add_purchases_job(builder);
    }

    weir_driver *driver = NULL;
    if (status == WEIR_OK)
        status =
            weir_driver_new(builder,
                            WEIR_OPTIONS(driver, .partition_count = (int32_t)partitions,
                                         .on_output = print_results, .on_reject = print_reject),
                            &driver, &error);
    weir_builder_free(builder);
    if (status == WEIR_OK) status = push_file(driver, "users", argv[2], &error);
    if (status == WEIR_OK) status = push_file(driver, "purchases", argv[3], &error);
    if (status == WEIR_OK) status = weir_driver_finish(driver, &error);
    if (status != WEIR_OK) (void)fprintf(stderr, "purchases: %s\n", weir_error_message(error));
    weir_error_free(error);
    weir_driver_free(driver);
    return status == WEIR_OK ? 0 : 1;
}
