// NCCL zeroes over 200 MB for each rank, and then uses little of it. Touching those pages was a third of a small job.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace {

constexpr size_t FEWEST_BYTES = size_t{256} << 10;

// MADV_FREE is refused for all but private anonymous memory, which reads as zeros once it has been given back.
bool give_back(void *pages, size_t bytes) {
    return madvise(pages, bytes, MADV_FREE) == 0 && madvise(pages, bytes, MADV_DONTNEED) == 0;
}

// The only other memory that NCCL zeroes is a shared segment that it has just made.
bool is_untouched(void *pages, size_t bytes, size_t page) {
    std::vector<unsigned char> resident(bytes / page);
    return mincore(pages, bytes, resident.data()) == 0 &&
           std::none_of(resident.begin(), resident.end(), [](unsigned char flags) { return flags & 1; });
}

}  // namespace

extern "C" {

void *__real_memset(void *start, int value, size_t bytes);

void *__wrap_memset(void *start, int value, size_t bytes) {
    if (value != 0 || bytes < FEWEST_BYTES) return __real_memset(start, value, bytes);
    size_t page = getpagesize(), head = -reinterpret_cast<uintptr_t>(start) % page;
    size_t whole = (bytes - head) / page * page;
    char *pages = static_cast<char *>(start) + head;
    if (!give_back(pages, whole) && !is_untouched(pages, whole, page)) return __real_memset(start, 0, bytes);
    __real_memset(pages + whole, 0, bytes - head - whole);
    return __real_memset(start, 0, head);
}
}
