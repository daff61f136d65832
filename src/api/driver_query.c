/* Interactive queries on a driver. It has every partition on the caller's own thread, so it simply
 * asks one after the other. */
#include "api/paged_query.h"

#include "base/error.h"
#include "driver/driver.h"

static weir_status ask_all(weir_driver *driver, weir_paged_query *paged, weir_error **error) {
    if (driver->globals) WEIR_TRY(weir_paged_query_ask(paged, driver->globals, error));
    for (int32_t i = 0; i < driver->layout->slot_count; i++)
        WEIR_TRY(weir_paged_query_ask(paged, driver->slots[i], error));
    return WEIR_OK;
}

weir_status weir_driver_query(weir_driver *driver, const char *store,
                              const weir_query_options *options, weir_page **page,
                              weir_error **error) {
    if (page) *page = NULL;
    if (!driver || !page)
        return weir_fail(error, WEIR_INVALID,
                         "weir_driver_query needs a driver and a place for its result");
    if (driver->in_call)
        return weir_fail(error, WEIR_INVALID, "a callback may not query the driver that runs it");
    WEIR_TRY(weir_error_copy(error, driver->error));
    weir_paged_query *paged;
    WEIR_TRY(
        weir_paged_query_new(driver->layout->graph, &driver->heap, store, options, &paged, error));
    weir_status status = ask_all(driver, paged, error);
    if (status == WEIR_OK) status = weir_paged_query_finish(paged, page, error);
    weir_paged_query_free(paged);
    return status;
}
