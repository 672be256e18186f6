#include "worker/runner/protection/preload/embedded.h"

__asm__(
    ".pushsection .rodata\n"
    "trawl_preload_begin: .incbin \"" TRAWL_PRELOAD_FILE
    "\"\n"
    "trawl_preload_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char trawl_preload_begin[], trawl_preload_end[];

std::string_view trawl::protection::preload_library() { return {trawl_preload_begin, trawl_preload_end}; }
