/* How C code below the Python layer reports failure: a status, and a message for this thread. */
#ifndef GK_STATUS_H
#define GK_STATUS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    GK_OK = 0,
    GK_DEVICE_ERROR,  /* the driver or the device refused */
    GK_NO_DEVICE,     /* a driver is installed, but it has no GPU */
    GK_OUT_OF_MEMORY, /* on the device or the host */
    GK_BAD_CODE,      /* source that does not compile, or an image that does not load */
    GK_BAD_LAUNCH,    /* a configuration that the device cannot run */
    GK_FAULT,         /* this launch went wrong; the device stays usable */
    GK_DEVICE_LOST,   /* some earlier launch went wrong; the process must restart */
    GK_CAPTURING,     /* another library is capturing a graph, which this would disturb */
    GK_INTERRUPTED,   /* gk_interrupted() returned true */
} gk_status;

/* Stores the calling thread's message, cut to 2 KiB. The arguments may include gk_message(). */
void gk_set_message(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
const char *gk_message(void);

/* Sets the message and yields `status`. */
#define gk_fail(status, ...) (gk_set_message(__VA_ARGS__), (status))

/* Returns from the enclosing function if `call` fails. */
#define GK_TRY(call)                                                                               \
    do {                                                                                           \
        gk_status tried = (call);                                                                  \
        if (tried != GK_OK) return tried;                                                          \
    } while (0)

/* Whether the user has asked to stop (Ctrl-C). Whatever may take long calls it about every
 * GK_INTERRUPT_INTERVAL_NS, from the thread that entered the device and with no lock held: it runs
 * signal handlers, which may use the device. After one true, return GK_INTERRUPTED. */
extern bool (*gk_interrupted)(void);
#define GK_INTERRUPT_INTERVAL_NS 50000000

/* Give up and retake the lock that serialises callers (the GIL), around a device operation. */
extern void *(*gk_unlock_caller)(void);
extern void (*gk_relock_caller)(void *state);

/* Nanoseconds on a monotonic clock. */
int64_t gk_now(void);

#endif
