# #32 applies cleanly to the release, and uses a macro that came with #31.
git init -q -b main ~/project
land "Start" date.h 'int add_days(int day, int days);\n'
land "Add days" date.c '#include "date.h"\n\nint add_days(int day, int days) {\n  return day + days;\n}\n'
git -C ~/project branch release-1
land "Name the last day (#31)" date.h '#define MAX_DAYS 3652059\nint add_days(int day, int days);\n'
land "Refuse a day past the last (#32)" date.c '#include "date.h"\n\nint add_days(int day, int days) {\n  if (days > MAX_DAYS - day) return -1;\n  return day + days;\n}\n'
enter_clone
relbranch init release-1.yaml
relbranch add release-1.yaml 32
