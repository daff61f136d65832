#include "cli/crash.h"

#include "cli/log.h"

#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <weir/base.h>

enum { MOST_FRAMES = 48, STACK_BYTES = 64 << 10, THREAD_NAME_SIZE = 16 };

typedef struct ending {
    const char *name;
    int number;
    bool is_crash;
} ending;

static const ending endings[] = {
    {"SIGSEGV", SIGSEGV, true},  {"SIGBUS", SIGBUS, true},    {"SIGILL", SIGILL, true},
    {"SIGFPE", SIGFPE, true},    {"SIGABRT", SIGABRT, true},  {"SIGTRAP", SIGTRAP, true},
    {"SIGSYS", SIGSYS, true},    {"SIGQUIT", SIGQUIT, false}, {"SIGXCPU", SIGXCPU, false},
    {"SIGALRM", SIGALRM, false}, {"SIGUSR1", SIGUSR1, false}, {"SIGUSR2", SIGUSR2, false}};
enum { ENDING_COUNT = WEIR_COUNT(endings) };

/* The default action, or a sanitizer's handler. */
static struct sigaction earlier[ENDING_COUNT];

typedef struct line {
    char text[512];
    size_t size;
} line;

static void add(line *out, const char *text) {
    while (*text && out->size < sizeof out->text) out->text[out->size++] = *text++;
}

/* The heap may be damaged and any lock may be held, so this neither allocates nor locks. */
static void report(const ending *end) {
    bool is_json = weir_logging.format != WEIR_LOG_AS_TEXT;
    char thread[THREAD_NAME_SIZE + 1] = "";
    (void)prctl(PR_GET_NAME, thread);
    line out = {0};
    add(&out, is_json ? "{\"level\":\"error\",\"event\":\"died\",\"message\":\"" : "error: ");
    add(&out, "weir ");
    add(&out, weir_version());
    add(&out, end->is_crash ? " crashed with " : " was ended by ");
    add(&out, end->name);
    if (end->is_crash) {
        add(&out, " in thread '");
        add(&out, thread);
        add(&out, "'; please report this, with the calls below");
    }
    add(&out, is_json ? "\"}\n" : "\n");
    if (write(STDERR_FILENO, out.text, out.size) < 0 || !end->is_crash) return;
    void *frames[MOST_FRAMES];
    backtrace_symbols_fd(frames, backtrace(frames, MOST_FRAMES), STDERR_FILENO);
}

static void on_ending(int number, siginfo_t *cause, void *context) {
    (void)context;
    size_t index = 0;
    while (endings[index].number != number) index++;
    report(&endings[index]);
    (void)sigaction(number, &earlier[index], NULL);
    /* A fault of memory happens again on return, and so leaves the core dump at the right place. */
    bool recurs = (number == SIGSEGV || number == SIGBUS) && cause->si_code > 0 &&
                  cause->si_code != SI_KERNEL;
    if (!recurs) (void)raise(number);
}

void weir_crash_report_install(void) {
    /* The first call loads the unwinder, which a handler could not safely do. */
    void *frame = NULL;
    (void)backtrace(&frame, 1);
    /* A stack that has overflowed has no room for the handler. */
    static char stack[STACK_BYTES];
    stack_t own;
    if (sigaltstack(NULL, &own) == 0 && own.ss_flags & SS_DISABLE)
        (void)sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction handled = {.sa_sigaction = on_ending,
                                      .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < ENDING_COUNT; i++)
        if (sigaction(endings[i].number, NULL, &earlier[i]) == 0 &&
            earlier[i].sa_handler != SIG_IGN)
            (void)sigaction(endings[i].number, &handled, NULL);
}
