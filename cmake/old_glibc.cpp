// What code that was compiled for Debian 12 expects of glibc, and 2.28 does not have. The stat family, which
// libc.so has only from 2.33, comes from the sysroot's libc_nonshared.a.

// From 2.32. Zero is always safe: libstdc++ then counts references atomically.
extern "C" {
char __libc_single_threaded = 0;
}
