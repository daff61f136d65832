/* The subcommands of `weir`, and its exit statuses. To add a subcommand, declare it here and list
 * it in main.c. */
#ifndef WEIR_CLI_COMMANDS_H
#define WEIR_CLI_COMMANDS_H

enum { WEIR_EXIT_DONE = 0, WEIR_EXIT_FAILED = 1, WEIR_EXIT_USAGE = 2 };

/* Each gets the arguments from its own name on, and returns an exit status. */
int weir_command_run(int argc, char **argv);
int weir_command_explain(int argc, char **argv);
int weir_command_init(int argc, char **argv);
int weir_command_test(int argc, char **argv);
int weir_command_why(int argc, char **argv);
int weir_command_check(int argc, char **argv);
int weir_command_reset(int argc, char **argv);
#endif
