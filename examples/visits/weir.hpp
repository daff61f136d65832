// What C++ wants around Weir: owners, exceptions, options, and lambdas as callbacks.
#pragma once
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <weir/weir.h>

namespace weir {

template <auto release> struct deleter {
    template <class T> void operator()(T *handle) const {
        release(handle);
    }
};
template <class T, auto release> using owner = std::unique_ptr<T, deleter<release>>;

// Calls a function whose last parameter is `error`, and throws what it reports.
template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
    weir_error *error = nullptr;
    if (function(arguments..., &error) >= WEIR_OK) return;
    throw std::runtime_error(weir_error_message(owner<weir_error, weir_error_free>(error).get()));
}

template <class Options> Options defaults() {
    Options options{};
    options.struct_size = sizeof options;
    return options;
}

inline std::string_view view(weir_bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data), bytes.size};
}

inline weir_bytes bytes(std::string_view text) {
    return {reinterpret_cast<const uint8_t *>(text.data()), text.size()};
}

inline void append(weir_buf *out, std::string_view text) {
    weir_buf_append(out, text.data(), text.size());
}

inline weir_buf *note_of(weir_buf *out) {
    return out;
}

inline weir_buf *note_of(weir_draft *out) {
    return out->value;
}

// A lambda's trampoline. An exception must not unwind through Weir, so it rejects the record.
template <class Lambda, class Out>
weir_status invoke(void *user, const weir_record *record, Out *out) noexcept {
    try {
        (*static_cast<Lambda *>(user))(*record, out);
        return weir_buf_status(note_of(out));
    } catch (const std::exception &failure) {
        return weir_buf_fail(note_of(out), failure.what());
    }
}

// Gives the step a copy of the lambda, which Weir frees once no task can call it any more. The
// options must then go to exactly one call.
template <class Lambda, class Options, class Out>
void attach(Options &options, weir_status (*&callback)(void *, const weir_record *, Out *),
            Lambda lambda) {
    static const weir_step_options step = [] {
        auto made = defaults<weir_step_options>();
        made.release = [](void *user) { delete static_cast<Lambda *>(user); };
        return made;
    }();
    options.user = new Lambda(std::move(lambda));
    options.step = &step;
    callback = invoke<Lambda, Out>;
}

} // namespace weir
