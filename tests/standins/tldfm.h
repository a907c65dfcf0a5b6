/* What the two stand-in libraries share. The types have the sizes that VISA gives them. */
#include <stdint.h>

typedef uint32_t Session;
typedef int32_t Status;
typedef uint16_t Boolean;

#define BAD_HANDLE ((Status)0xBFFF000E)
#define CHECK(call) do { Status failed = (call); if (failed < 0) return failed; } while (0)

/* Each function starts here: it is logged, then fails or warns as a test has arranged. */
#define ENTER(session) Status status = standin_enter(__func__, (session)); if (status < 0) return status
#define ENTER_WITHOUT_SESSION ENTER(standin_session)

extern double standin_low, standin_high;
extern Session standin_session;
Status standin_enter(const char *function, Session session);
Status standin_open(const char *resource, Boolean reset, Session *session);
