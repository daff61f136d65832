/* An output file of the command. Nobody sees its content until it is published, so a run that fails
 * leaves nothing behind. A file is written to a temporary copy and then renamed. What goes to
 * standard output, a pipe or a device waits in a temporary file too, unless the output is opened as
 * `streaming`. A name that ends in .gz is gzipped. */
#ifndef WEIR_FILES_OUTPUT_H
#define WEIR_FILES_OUTPUT_H
#include "files/wording.h"

/* A status that writing may give: the reader of the pipe has gone. It comes with no message. */
#define WEIR_PIPE_CLOSED (-100)

typedef struct weir_output weir_output;

/* Borrows `path`; "-" is standard output. */
weir_status weir_output_open(const char *path, bool streaming, weir_output **output,
                             weir_error **error);
/* Discards it, unless it was published. */
void weir_output_free(weir_output *output);
/* Whether it is a file that appears by rename. */
bool weir_output_is_file(const weir_output *output);

/* Once `is_stopping` gives nonzero, writing to a pipe or a device fails. A write that is under way
 * is finished first, but only while its reader keeps reading. */
void weir_output_stop_when(weir_output *output, int (*is_stopping)(void));

weir_status weir_output_write(weir_output *output, weir_bytes bytes, weir_error **error);
/* Passes on what a streaming output has buffered. */
weir_status weir_output_flush(weir_output *output, weir_error **error);
/* Forgets all that was written. It must not be streaming. */
weir_status weir_output_rewind(weir_output *output, weir_error **error);

/* Does every part of publishing that could fail on a full disk. Seal all outputs before publishing
 * any, so that they appear together or not at all. */
weir_status weir_output_seal(weir_output *output, weir_error **error);
weir_status weir_output_publish(weir_output *output, weir_error **error);

/* Whether two paths name one regular file, or would once it was made. "-" is standard input in
 * `read_or_written`, if `is_read`, and otherwise standard output. */
bool weir_same_file(const char *written, const char *read_or_written, bool is_read);
#endif
