// The one function that the toolchain's headers call and that GCC 12's libstdc++ lacks. With it
// compiled in, what we ship runs on the machine's own.
#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
