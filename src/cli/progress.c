#include "cli/progress.h"

#include "base/clocks.h"
#include "cli/log.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REDRAW_MS = 200, BAR_WIDTH = 20 };

weir_progress weir_progress_start(bool prints_results) {
    int64_t now = weir_steady_ms();
    return (weir_progress){weir_log_is_live() && !(prints_results && isatty(STDOUT_FILENO)), now,
                           now};
}

bool weir_progress_is_due(weir_progress *progress) {
    if (!progress->is_shown || weir_steady_ms() - progress->drawn_ms < REDRAW_MS) return false;
    progress->drawn_ms = weir_steady_ms();
    return true;
}

void weir_progress_draw(const weir_progress *progress, int64_t records, double done,
                        const char *note) {
    double seconds = (double)(progress->drawn_ms - progress->started_ms) / 1000;
    char bar[64] = "";
    char left[64] = "";
    if (done > 1) done = 1;
    if (done > 0) {
        int filled = (int)(done * BAR_WIDTH);
        long rest = (long)(seconds * (1 - done) / (done < 1e-6 ? 1e-6 : done) + 0.5);
        (void)snprintf(bar, sizeof bar, "[%.*s%*s] %3d%%  ", filled, "####################",
                       BAR_WIDTH - filled, "", (int)(done * 100));
        (void)snprintf(left, sizeof left, "  %ld:%02ld left", rest / 60, rest % 60);
    }
    char line[512];
    (void)snprintf(line, sizeof line, "%s%s records  %s/s%s  %s", bar, weir_grouped(records).text,
                   weir_grouped((int64_t)((double)records / seconds)).text, left, note);
    /* A line that wraps could not be drawn over. */
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 &&
        window.ws_col <= sizeof line)
        line[window.ws_col - 1] = '\0';
    weir_log_status_line(line);
}

void weir_progress_clear(void) {
    weir_log_status_line("");
}
