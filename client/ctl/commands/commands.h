/* The commands of debugdctl. To add one, declare it here and list it in main.c. Each gets its own
 * arguments, with "debugdctl NAME" as argv[0], and returns the exit status. */
#pragma once

int command_why(int argc, char **argv);
int command_watch(int argc, char **argv);
int command_break(int argc, char **argv);
int command_step(int argc, char **argv);
int command_stack(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_list(int argc, char **argv);
int command_slots(int argc, char **argv);
int command_remove(int argc, char **argv);
int command_doctor(int argc, char **argv);
