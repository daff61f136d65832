// Cuts a web log into visits, in process: each visitor's pages until half an hour passes without
// one.
//
//   visits < access.log
//
// A line is "SECONDS VISITOR PATH". A visit is printed when it ends, so this can follow a live log.
#include "weir.hpp"

#include <iostream>
#include <set>
#include <sstream>
#include <string>

namespace {

constexpr int64_t minute_ms = 60'000;
constexpr size_t session_bounds = 16; // on a topic, a session's end and start follow its key

void parse(const weir_record &line, weir_draft *out) {
    std::istringstream fields{std::string(weir::view(line.value))};
    uint32_t seconds = 0;
    std::string visitor, path;
    if (!(fields >> seconds >> visitor >> path))
        throw std::invalid_argument("a line is SECONDS VISITOR PATH");
    weir::append(out->key, visitor);
    weir::append(out->value, path);
    out->timestamp_ms = seconds * int64_t{1000};
}

void add_steps(weir_builder *builder, std::set<std::string, std::less<>> hidden) {
    // The decoder makes the keys, so nothing can be assumed about their partitions.
    auto source = weir::defaults<weir_source_options>();
    source.partitioner = WEIR_PARTITIONER_ANY;
    weir::attach(source, source.decode, &parse);
    weir_stream *hits = weir_stream_from(builder, "log", &source);

    auto mask = weir::defaults<weir_map_values_options>();
    weir::attach(mask, mask.value, [hidden = std::move(hidden)](const auto &hit, weir_buf *out) {
        weir::append(out, hidden.count(weir::view(hit.value)) ? "*" : weir::view(hit.value));
    });
    weir_stream *pages = weir_stream_map_values(builder, hits, "mask", &mask);

    auto sessions = weir::defaults<weir_aggregate_options>();
    sessions.window = WEIR_WINDOW_SESSION;
    sessions.window_ms = 30 * minute_ms;
    sessions.emit = WEIR_EMIT_FINAL;
    weir::attach(sessions, sessions.add, [](const weir_record &page, weir_buf *trail) {
        weir::append(trail, " ");
        weir::append(trail, weir::view(page.value));
    });
    weir_table_to(builder, weir_stream_reduce(builder, pages, "visits", &sessions), "visits",
                  nullptr);
}

weir_status print_reject(void *, const weir_event *event) noexcept {
    std::cout << "line " << event->record->offset + 1 << ": " << weir_reason_name(event->reason)
              << '\n';
    return WEIR_OK;
}

void print_visits(weir_driver *driver) {
    for (const weir_record *visit; weir_driver_pull(driver, &visit, 1);) {
        std::cout << weir::view(visit->key).substr(0, visit->key.size - session_bounds) << ", "
                  << (visit->window_end_ms - visit->window_start_ms) / minute_ms
                  << " min: " << weir::view(visit->value) << std::endl;
    }
}

void print_ledger(weir_driver *driver) {
    weir_ledger *ledger = nullptr;
    weir::call(weir_driver_ledger, driver, &ledger);
    weir::owner<weir_ledger, weir_ledger_free> owned(ledger);
    const weir_tally *visits = weir_ledger_find(ledger, "visits");
    std::cout << visits->absorbed << " pages in " << visits->out << " visits\n";
}

void run() {
    weir::owner<weir_builder, weir_builder_free> builder(weir_builder_new());
    add_steps(builder.get(), {"/login", "/reset-password"});
    auto options = weir::defaults<weir_driver_options>();
    options.on_reject = print_reject;
    weir_driver *driver = nullptr;
    weir::call(weir_driver_new, builder.get(), &options, &driver);
    weir::owner<weir_driver, weir_driver_free> owned(driver);

    for (std::string line; std::getline(std::cin, line);) {
        weir_bytes value = weir::bytes(line);
        weir::call(weir_driver_push_one, driver, "log", nullptr, &value, 0);
        print_visits(driver);
    }
    weir::call(weir_driver_finish, driver);
    print_visits(driver);
    print_ledger(driver);
}

} // namespace

int main() {
    try {
        run();
    } catch (const std::exception &failure) {
        std::cerr << "visits: " << failure.what() << '\n';
        return 1;
    }
}
