#include "cli/destinations.h"

#include "cli/log.h"

static weir_destination *add(weir_destinations *destinations, const char *path,
                             const weir_sql_relation *result) {
    destinations->items[destinations->count] = (weir_destination){.path = path, .result = result};
    return &destinations->items[destinations->count++];
}

static const weir_sql_relation *final_result(const weir_sql *sql, size_t index) {
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = weir_sql_result(sql, i)) != NULL; i++) {
        if (result->is_final && index-- == 0) break;
    }
    return result;
}

static weir_status add_named(weir_destinations *destinations, const weir_sql *sql,
                             const char *argument, weir_error **error) {
    weir_bytes name;
    const char *path = weir_split_topic(argument, &name);
    if (*path == '\0')
        return weir_fail(error, WEIR_INVALID, "--out '%s' names no file. Write --out TOPIC=FILE.",
                         argument);
    const weir_sql_relation *found =
        name.data || final_result(sql, 1) ? NULL : final_result(sql, 0);
    for (size_t i = 0; name.data && weir_sql_result(sql, i); i++) {
        const weir_sql_relation *result = weir_sql_result(sql, i);
        if (!weir_names_relation(sql, weir_sql_result, name, result)) continue;
        if (found)
            return weir_fail(error, WEIR_INVALID,
                             "--out '%s' may mean %s or %s. Use one of those names.",
                             weir_excerpt(name).text, found->name, result->name);
        found = result;
    }
    if (!found) return weir_no_such_relation(sql, weir_sql_result, "--out", name, error);
    add(destinations, path, found);
    return WEIR_OK;
}

static weir_status add_results(weir_destinations *destinations, const weir_run *run,
                               weir_error **error) {
    const weir_args *named = &run->outputs.files;
    for (size_t i = 0; i < named->count; i++)
        WEIR_TRY(add_named(destinations, run->sql, named->items[i], error));
    bool is_only = !final_result(run->sql, 1);
    if (!is_only && named->count == 0 && !run->ledger && !run->outputs.rejects)
        return weir_no_such_relation(run->sql, final_result, "--out", WEIR_NULL, error);
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = final_result(run->sql, i)) != NULL; i++) {
        bool is_named = false;
        bool may_print = is_only;
        for (const weir_destination *t = destinations->items;
             t < destinations->items + destinations->count; t++) {
            is_named = is_named || t->result == result;
            may_print = may_print && strcmp(t->path, "-") != 0;
        }
        if (is_named) continue;
        if (may_print) {
            add(destinations, "-", result);
        } else {
            weir_say(WEIR_LOG_WARNING, "not written",
                     "%s is not written. To keep it, add --out %s=FILE.", result->name,
                     result->name);
        }
    }
    return WEIR_OK;
}

weir_status weir_run_protect(const weir_run *run, const char *path, weir_error **error) {
    const weir_args *settings = &run->brokers.setting_files;
    const char *others[] = {run->script, run->http.token_file};
    for (size_t i = 0; i < settings->count + WEIR_COUNT(others); i++) {
        const char *read = i < settings->count ? settings->items[i] : others[i - settings->count];
        if (read && weir_same_file(path, read, true))
            return weir_fail(error, WEIR_INVALID,
                             "writing %s would overwrite the input %s. Choose another name.", path,
                             read);
    }
    return WEIR_OK;
}

static weir_status check_clashes(const weir_destinations *destinations,
                                 const weir_destination *destination,
                                 const weir_merger_options *files, weir_error **error) {
    bool prints = strcmp(destination->path, "-") == 0;
    const char *name = prints ? "standard output" : destination->path;
    for (size_t i = 0; i < files->input_count; i++) {
        if (weir_same_file(destination->path, files->inputs[i].path, true))
            return weir_fail(error, WEIR_INVALID,
                             "writing %s would overwrite the input of %s. Choose another name.",
                             name, files->inputs[i].source->name);
    }
    for (const weir_destination *other = destinations->items; other < destination; other++) {
        bool both_print = prints && strcmp(other->path, "-") == 0;
        if (both_print ? destination->result != NULL
                       : weir_same_file(destination->path, other->path, false))
            return weir_fail(error, WEIR_INVALID,
                             "two outputs would go to %s. Give each its own file.", name);
    }
    return WEIR_OK;
}

weir_status weir_destinations_open(weir_destinations *destinations, weir_run *run,
                                   const weir_merger_options *files, weir_error **error) {
    *destinations = (weir_destinations){
        .items = WEIR_POOL_NEW(&run->pool, weir_destination, run->outputs.files.count + 3)};
    if (!destinations->items) return weir_fail_memory(error);
    WEIR_TRY(add_results(destinations, run, error));
    if (run->outputs.rejects) destinations->rejects = add(destinations, run->outputs.rejects, NULL);
    if (run->ledger) destinations->ledger = add(destinations, run->ledger, NULL);
    for (weir_destination *t = destinations->items; t < destinations->items + destinations->count;
         t++) {
        WEIR_TRY(weir_run_protect(run, t->path, error));
        WEIR_TRY(check_clashes(destinations, t, files, error));
        WEIR_TRY(weir_output_open(t->path, weir_merger_is_live(files), &t->output, error));
    }
    return WEIR_OK;
}

void weir_destinations_close(weir_destinations *destinations) {
    for (size_t i = 0; i < destinations->count; i++) {
        weir_writer_free(destinations->items[i].writer);
        weir_output_free(destinations->items[i].output);
    }
    *destinations = (weir_destinations){0};
}

weir_status weir_destinations_publish(weir_destinations *destinations, weir_error **error) {
    for (size_t i = 0; i < destinations->count; i++)
        WEIR_TRY(weir_output_seal(destinations->items[i].output, error));
    for (int files = 1; files >= 0; files--) {
        for (size_t i = 0; i < destinations->count; i++) {
            weir_output *output = destinations->items[i].output;
            if (weir_output_is_file(output) == files) WEIR_TRY(weir_output_publish(output, error));
        }
    }
    return WEIR_OK;
}
