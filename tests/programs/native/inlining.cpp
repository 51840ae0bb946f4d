// Never run. Its code is inlined into namespaces, methods, lambdas and local classes, and split into hot and
// cold.
extern "C" int opaque(int);
extern "C" [[noreturn]] __attribute__((cold)) void give_up(int);

namespace outer
{
namespace inner
{

inline int checked(int value)
{
    if (opaque(value) < 0)
        give_up(opaque(value + 1));
    return opaque(value * 3);
}

template <int Depth> inline int nested(int value)
{
    for (int i = 0; i < value; i++) {
        int part = checked(i + Depth);
        value -= part > 7 ? nested<Depth - 1>(part) : 1;
    }
    return value;
}

template <> inline int nested<0>(int value)
{
    return checked(value);
}

} // namespace inner

struct Guard {
    int value;
    ~Guard()
    {
        inner::checked(value);
    }
    __attribute__((noinline)) int method() const
    {
        return inner::nested<2>(value) + opaque(2);
    }
};

template <typename Function> __attribute__((noinline)) int apply(Function function)
{
    Guard guard{function(1)};
    return function(guard.method());
}

int with_lambda(int value)
{
    return apply([value](int more) __attribute__((noinline)) { return inner::nested<3>(value + more); });
}

int with_local_class(int value)
{
    struct Local {
        __attribute__((noinline)) static int method(int number)
        {
            return inner::nested<1>(number) + 1;
        }
    };
    return Local::method(value) + inner::nested<4>(value);
}

// With --gc-sections, the linker drops it, but not its local class's method.
__attribute__((visibility("hidden"))) int unused(int value)
{
    struct Local {
        __attribute__((noinline, used, retain)) static int method(int number)
        {
            return inner::nested<1>(number) + 2;
        }
    };
    return Local::method(value) + inner::nested<5>(value);
}

} // namespace outer
