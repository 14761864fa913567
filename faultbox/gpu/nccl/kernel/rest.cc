#include "rest.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A wait is stretched by at most an eighth, and a long one wakes a thread 50 times a second.
constexpr int SHARE_OF_WAIT = 8;
constexpr Clock::duration SHORTEST_REST = 50us, LONGEST_REST = 20ms;

std::atomic<Clock::time_point> last_progress;

// The sockets that this thread has tried in vain since it last rested or got anywhere.
thread_local std::vector<pollfd> awaited;

// A thread that comes back to such a socket has gone round its loop for nothing.
template <typename Result>
Result after_trying(int socket, short event, Result result) {
    int error = errno;
    if (result >= 0) {
        awaited.clear();
        note_progress();
    } else if (error == EAGAIN) {
        auto is_same = [&](const pollfd &other) { return other.fd == socket && other.events == event; };
        if (std::any_of(awaited.begin(), awaited.end(), is_same))
            rest();
        else
            awaited.push_back({socket, event, 0});
    }
    errno = error;
    return result;
}

}  // namespace

void note_progress() { last_progress.store(Clock::now(), std::memory_order_relaxed); }

void rest() {
    Clock::duration waited = Clock::now() - last_progress.load(std::memory_order_relaxed);
    std::chrono::nanoseconds length = std::clamp(waited / SHARE_OF_WAIT, SHORTEST_REST, LONGEST_REST);
    timespec timeout = {0, length.count()};
    ppoll(awaited.data(), awaited.size(), &timeout, nullptr);
    awaited.clear();
}

// The linker's --wrap sends NCCL's calls here, and leaves its source as it is. Each returns what the real call did.
extern "C" {

int __real_accept(int socket, sockaddr *address, socklen_t *length);
ssize_t __real_recv(int socket, void *data, size_t bytes, int flags);
ssize_t __real_send(int socket, const void *data, size_t bytes, int flags);
int __real_usleep(useconds_t microseconds);
int __real_nanosleep(const timespec *length, timespec *left);

int __wrap_accept(int socket, sockaddr *address, socklen_t *length) {
    return after_trying(socket, POLLIN, __real_accept(socket, address, length));
}

ssize_t __wrap_recv(int socket, void *data, size_t bytes, int flags) {
    return after_trying(socket, POLLIN, __real_recv(socket, data, bytes, flags));
}

ssize_t __wrap_send(int socket, const void *data, size_t bytes, int flags) {
    return after_trying(socket, POLLOUT, __real_send(socket, data, bytes, flags));
}

int __wrap_sched_yield() {
    rest();
    return 0;
}

// NCCL sleeps for one microsecond between looks at a thread that it waits for.
int __wrap_usleep(useconds_t microseconds) {
    return microseconds > 1 ? __real_usleep(microseconds) : __wrap_sched_yield();
}

// From 2.30 on, it does so with this.
int __wrap_nanosleep(const timespec *length, timespec *left) {
    return length->tv_sec || length->tv_nsec > 1000 ? __real_nanosleep(length, left) : __wrap_sched_yield();
}
}
