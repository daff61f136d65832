/* Reads the properties that say how Weir is to create a topic: REPLICAS, RETENTION_MS and
 * CLEANUP_POLICY. */
#include "format/convert.h"
#include "sql/plan/planner.h"

#include <strings.h>

static bool is_between(const weir_ast *value, int64_t least, int64_t most, int64_t *number) {
    return value->text && weir_parse_integer(weir_bytes_text(value->text), number) &&
           *number >= least && *number <= most;
}

static int32_t replica_count(weir_sql_context *cx, const weir_ast *value) {
    int64_t count = 0;
    if (!is_between(value, 1, INT16_MAX, &count))
        weir_refuse(cx, value->span, NULL, "REPLICAS must be a whole number from 1 to %d",
                    INT16_MAX);
    return (int32_t)count;
}

static const char *retention_setting(weir_sql_context *cx, const weir_ast *value) {
    int64_t ms = 0;
    if (!is_between(value, -1, INT64_MAX, &ms))
        weir_refuse(cx, value->span, NULL,
                    "RETENTION_MS must be a whole number of milliseconds, or -1 for no limit");
    return weir_sql_format(cx, "retention.ms=%lld", (long long)ms);
}

static const char *policy_setting(weir_sql_context *cx, const weir_ast *value) {
    static const char *const policies[] = {"delete", "compact", "compact,delete", "delete,compact"};
    const char *text = value->kind == WEIR_AST_STRING ? value->text : "";
    char *unspaced = WEIR_NEW(cx, char, strlen(text) + 1);
    for (char *at = unspaced; *text; text++)
        if (*text != ' ') *at++ = *text;
    for (size_t i = 0; i < WEIR_COUNT(policies); i++)
        if (strcasecmp(unspaced, policies[i]) == 0)
            return weir_sql_format(cx, "cleanup.policy=%s", policies[i]);
    weir_refuse(cx, value->span, NULL,
                "CLEANUP_POLICY must be 'delete', 'compact' or 'compact,delete'");
}

void weir_plan_topic_properties(weir_planner *p, const weir_with *with, weir_relation *r) {
    const weir_ast *replicas = with->given[WEIR_WITH_REPLICAS];
    const weir_ast *retention = with->given[WEIR_WITH_RETENTION_MS];
    const weir_ast *policy = with->given[WEIR_WITH_CLEANUP_POLICY];
    const char **settings = WEIR_NEW(p->cx, const char *, 3);
    r->topic_settings = settings;
    if (replicas) r->replica_count = replica_count(p->cx, replicas);
    if (retention) *settings++ = retention_setting(p->cx, retention);
    if (policy) *settings = policy_setting(p->cx, policy);
}
