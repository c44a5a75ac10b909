// Hardware has nowhere to abort to, so assertions are off.
#define assert(condition) ((void)0)
#define static_assert _Static_assert
