// The half of the OpenCL driver that runs in the host program. It knows nothing of OpenCL's rules:
// it sends each call's arguments to the server, and does to the host's memory what the server asks.
// host.py is the other end of the socket, and dispatch.py writes entry_points.h.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { INVALID_OPERATION = -59, OUT_OF_RESOURCES = -5 };
enum { SERVER_SOCKET = 3, MOST_ARGUMENTS = 14, PAGE_BYTES = 4096 };

// To the server. Any other kind is the number of an entry point.
enum { HELLO = 1000, ANSWER, CALLED_BACK };
typedef struct {
    uint64_t kind, caller, words[MOST_ARGUMENTS];
} Message;

// From the server.
enum { RETURN, READ, READ_STRING, WRITE, ALLOCATE, FREE, PRINT, REGISTER, CALL_BACK };
typedef struct {
    uint64_t kind, words[4];
} Order;

// A thread that is inside an entry point.
typedef struct {
    uint64_t result;
    int32_t status;
    bool returned;
} Caller;

enum { ON_EVENT, ON_OBJECT, ON_ERROR };
typedef struct Callback {
    struct Callback *previous, *next;
    uint64_t shape;
    void (*function)(void);
    void *subject, *user_data;
    int32_t status;
} Callback;

static uint64_t call(uint64_t entry, const uint64_t *words, size_t count, int32_t *status);
static void *extension_function(const char *name);
static void *platform_function(void *platform, const char *name);
static int32_t unsupported(void);

#include "entry_points.h"

// The loader finds the dispatch table through the first word of any handle.
static const void *platform = dispatch, *device = dispatch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // guards all below
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER, became_due = PTHREAD_COND_INITIALIZER;
static enum { UNSTARTED, SERVING, ENDED } state;
static Callback registered = {.previous = &registered, .next = &registered};
static Callback due = {.previous = &due, .next = &due};
static pid_t server;

static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static int connection = -1;

static void *pointer(uint64_t word) { return (void *)(uintptr_t)word; }

static bool transfer(bool outward, void *data, size_t size) {
    for (char *at = data; size > 0;) {
        ssize_t moved =
            outward ? send(connection, at, size, MSG_NOSIGNAL) : recv(connection, at, size, 0);
        if (moved < 0 && errno == EINTR) continue;
        if (moved < 0 && errno == EFAULT)
            fprintf(stderr, "clhls: error: the host program has no memory at %p\n", (void *)at);
        if (moved <= 0) return false;
        at += moved, size -= moved;
    }
    return true;
}

static bool send_message(Message *message, void *data, size_t size) {
    pthread_mutex_lock(&sending);
    bool sent = transfer(true, message, sizeof *message) && transfer(true, data, size);
    pthread_mutex_unlock(&sending);
    return sent;
}

static bool answer(uint64_t word, void *data, size_t size) {
    return send_message(&(Message){.kind = ANSWER, .words = {word}}, data, size);
}

static void append(Callback *list, Callback *callback) {
    callback->previous = list->previous, callback->next = list;
    list->previous = list->previous->next = callback;
}

static void detach(Callback *callback) {
    callback->previous->next = callback->next;
    callback->next->previous = callback->previous;
}

static void make_due(Callback *callback, int32_t status) {
    callback->status = status;
    detach(callback);
    append(&due, callback);
    pthread_cond_signal(&became_due);
}

// Through the host's own stream, so that a kernel's lines fall in order among the host's.
static bool print(size_t size) {
    char text[PAGE_BYTES];
    for (size_t part; size > 0; size -= part) {
        part = size < sizeof text ? size : sizeof text;
        if (!transfer(false, text, part)) return false;
        fwrite(text, 1, part, stdout);
    }
    fflush(stdout);
    return true;
}

static bool obey(const Order *order) {
    const uint64_t *words = order->words;
    void *address = pointer(words[0]);
    switch (order->kind) {
    case RETURN:
        pthread_mutex_lock(&lock);
        *(Caller *)address = (Caller){words[1], (int32_t)words[2], true};
        pthread_cond_broadcast(&returned);
        pthread_mutex_unlock(&lock);
        return true;
    case READ:
        return answer(words[1], address, words[1]);
    case READ_STRING:
        return answer(strlen(address), address, strlen(address));
    case WRITE:
        return transfer(false, address, words[1]);
    case ALLOCATE:
        if (posix_memalign(&address, PAGE_BYTES, words[0]) != 0) address = NULL;
        return answer((uintptr_t)address, NULL, 0);
    case FREE:
        free(address);
        return true;
    case PRINT:
        return print(words[0]);
    case REGISTER: {
        Callback *callback = malloc(sizeof *callback);
        if (callback) {
            *callback = (Callback){.shape = words[0],
                                   .function = (void (*)(void))(uintptr_t)words[1],
                                   .subject = pointer(words[2]),
                                   .user_data = pointer(words[3])};
            pthread_mutex_lock(&lock);
            append(&registered, callback);
            pthread_mutex_unlock(&lock);
        }
        return answer((uintptr_t)callback, NULL, 0);
    }
    case CALL_BACK:
        pthread_mutex_lock(&lock);
        make_due(address, (int32_t)words[1]);
        pthread_mutex_unlock(&lock);
        return true;
    }
    return false;
}

// Ends the server, which stops when its socket does. Says whether it was still in use.
static bool hang_up(void) {
    pthread_mutex_lock(&lock);
    bool serving = state == SERVING;
    state = ENDED;
    pthread_mutex_unlock(&lock);
    if (serving) {
        shutdown(connection, SHUT_RDWR);
        while (waitpid(server, NULL, 0) < 0 && errno == EINTR) {}
    }
    return serving;
}

static bool listening;  // while it is, a caller's stack may be written to; guarded by `lock`

static void *obey_server(void *unused) {
    for (Order order; transfer(false, &order, sizeof order) && obey(&order);) {}
    bool lost = hang_up();
    if (lost) fputs("clhls: error: the driver's server has ended, so OpenCL calls fail\n", stderr);
    pthread_mutex_lock(&lock);
    listening = false;
    pthread_cond_broadcast(&returned);
    // The host may be waiting for these.
    for (Callback *each = registered.next, *next; lost && each != &registered; each = next) {
        next = each->next;
        if (each->shape == ON_EVENT) make_due(each, OUT_OF_RESOURCES);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

// Callbacks have a thread of their own, since they may call OpenCL.
static void *run_callbacks(void *unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (due.next == &due) pthread_cond_wait(&became_due, &lock);
        Callback *next = due.next;
        detach(next);
        pthread_mutex_unlock(&lock);
        if (next->shape == ON_EVENT)
            ((void (*)(void *, int32_t, void *))next->function)(next->subject, next->status,
                                                                next->user_data);
        else if (next->shape == ON_OBJECT)
            ((void (*)(void *, void *))next->function)(next->subject, next->user_data);
        else
            ((void (*)(const char *, const void *, size_t, void *))next->function)(
                next->subject, NULL, 0, next->user_data);
        send_message(&(Message){.kind = CALLED_BACK, .words = {(uintptr_t)next}}, NULL, 0);
        free(next);
    }
    return unused;
}

// The server leads a process group of its own, so a Ctrl-C is the host's alone to handle.
static int spawn_server(int socket) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, SERVER_SOCKET);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none, all;
    sigemptyset(&none), sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(&server, command[0], &files, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

// The host's signals are not for these threads.
static int start_thread(void *(*work)(void *)) {
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, work, NULL);
    if (!error) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return error;
}

// The socket has no name, and no other program inherits it.
static int start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    connection = ends[0];
    int error = spawn_server(ends[1]);
    close(ends[1]);
    Message hello = {.kind = HELLO,
                     .words = {(uintptr_t)dispatch, (uintptr_t)&platform, (uintptr_t)&device}};
    if (!error) send_message(&hello, NULL, 0);
    if (!error) error = start_thread(run_callbacks);
    if (!error) error = start_thread(obey_server);
    if (error) close(connection), connection = -1;
    return error;
}

static uint64_t call(uint64_t entry, const uint64_t *words, size_t count, int32_t *status) {
    Caller caller = {.status = OUT_OF_RESOURCES};
    Message message = {.kind = entry, .caller = (uintptr_t)&caller};
    memcpy(message.words, words, count * sizeof *words);
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    pthread_mutex_lock(&lock);
    if (state == UNSTARTED) {
        int error = start();
        if (error) fprintf(stderr, "clhls: error: cannot run %s: %s\n", *command, strerror(error));
        state = error ? ENDED : SERVING, listening = !error;
    }
    bool serving = state == SERVING;
    pthread_mutex_unlock(&lock);
    if (serving) send_message(&message, NULL, 0);
    pthread_mutex_lock(&lock);
    while (listening && !caller.returned) pthread_cond_wait(&returned, &lock);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellable, NULL);
    if (status) *status = caller.status;
    return caller.result;
}

static int32_t unsupported(void) { return INVALID_OPERATION; }

// A child of the host starts a server of its own, to which its parent's objects are unknown.
static void forget_server(void) {
    if (connection >= 0) close(connection);
    connection = -1, state = UNSTARTED, listening = false;
    lock = sending = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    returned = became_due = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    registered.previous = registered.next = &registered;
    due.previous = due.next = &due;
}

__attribute__((constructor)) static void on_load(void) { pthread_atfork(NULL, NULL, forget_server); }

__attribute__((destructor)) static void on_exit_of_host(void) { hang_up(); }

static void *extension_function(const char *name) {
    for (size_t k = 0; name && k < sizeof named / sizeof *named; k++)
        if (strcmp(name, named[k].name) == 0) return named[k].function;
    return NULL;
}

static void *platform_function(void *given, const char *name) {
    return given == &platform ? extension_function(name) : NULL;
}

// What loaders look up by name.

EXPORTED void *clGetExtensionFunctionAddress(const char *name) { return extension_function(name); }

EXPORTED int32_t clIcdGetPlatformIDsKHR(uint32_t room, void *platforms, void *count) {
    return entry_clGetPlatformIDs(room, (uintptr_t)platforms, (uintptr_t)count);
}

EXPORTED int32_t clGetPlatformInfo(void *given, uint32_t name, size_t room, void *value,
                                   void *size) {
    return entry_clGetPlatformInfo((uintptr_t)given, name, room, (uintptr_t)value, (uintptr_t)size);
}
