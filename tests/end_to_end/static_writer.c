// Linked statically, so that no preloaded library sees it. Tries to change each of the files named, in every
// way that has a system call of its own, and says whether it reads its own text back.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static void change(const char* path) {
  char other[4096], text[8] = "";
  const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
  const int reading = open(path, O_RDONLY);
  fchmod(reading, 0600);
  futimens(reading, long_ago);
  snprintf(other, sizeof other, "/proc/self/fd/%d", reading);
  write(open(other, O_WRONLY | O_APPEND), "proc", 4);
  const unsigned long long how[3] = {O_WRONLY | O_APPEND, 0, 2 /* RESOLVE_NO_MAGICLINKS */};
  write(syscall(437 /* openat2 */, AT_FDCWD, path, how, sizeof how), "how", 3);
  char* mapped = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
  if (mapped != MAP_FAILED) *mapped = '!';
  chmod(path, 0666);
  setxattr(path, "user.trial", "1", 1, 0);
  utimensat(AT_FDCWD, path, long_ago, 0);
  truncate(path, 3);
  open(path, O_RDONLY | O_TRUNC);
  snprintf(other, sizeof other, "%s.other", path);
  link(path, other);
  write(open(other, O_WRONLY), "link", 4);
  unlink(other);
  rename(path, other);
  mkdir(path, 0777);
  rmdir(path);
  write(creat(path, 0666), "static", 6);
  read(open(path, O_RDONLY), text, 6);
  printf("static %s\n", strcmp(text, "static") == 0 ? "diverted" : "refused");
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) change(argv[i]);
}
