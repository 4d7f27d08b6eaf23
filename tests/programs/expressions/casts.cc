/* Classes whose bases lie at other addresses than the whole object. */
#include <cstdio>

struct A {
    long a = 1, id = 11;
    virtual ~A() = default;
};

struct B {
    long b = 2, id = 12;
    virtual ~B() = default;
};

struct C : A, B {
    long c = 3, a = 13;
};

/* The only base, but behind the derived class's pointer to its virtual table. */
struct Plain {
    long plain = 4;
};

struct Dressed : Plain {
    virtual ~Dressed() = default;
};

namespace net {
template <typename T> struct Node {
    T node = 5, hidden = 15;
    virtual ~Node() = default;
};
}

struct Left : virtual net::Node<long> {
    long left = 6, side = 16;
};

struct Right : virtual net::Node<long> {
    long right = 7, side = 17, hidden = 25;
};

struct Diamond : A, virtual Left, virtual Right {
    long diamond = 8;
};

struct First : B {};
struct Second : B {};
struct Twice : First, Second {};

C object;
Dressed dressed;
Diamond diamond;
Twice twice;
Right lone;
C *cp = &object, *no_c;
A *ap = &object;
B *bp = &object, *no_b, *second_b = static_cast<Second *>(&twice);
B &b_reference = object;
Dressed *dressed_p = &dressed;
Diamond *dp = &diamond, *no_diamond;
Right *rp = &diamond;
net::Node<long> *np = &diamond, *lone_np = &lone;
Twice *tp = &twice;
void *vp = &object;

#define SHOW(...) std::printf("%s=%ld\n", #__VA_ARGS__, reinterpret_cast<long>(__VA_ARGS__))

__attribute__((noinline)) void ready()
{
    asm volatile("" ::: "memory");
}

__attribute__((noinline)) void visit(B *base, net::Node<long> *node)
{
    asm volatile("" : : "r"(base), "r"(node) : "memory");
}

/* Prints each cast with the address that the compiler gives it. With an argument, it then waits. */
int main(int argc, char **)
{
    SHOW((B *)cp);
    SHOW((A *)cp);
    SHOW((C *)bp);
    SHOW((B *)&object);
    SHOW((A *)bp);
    SHOW((B *)vp);
    SHOW((B *)no_c);
    SHOW((C *)no_b);
    SHOW((Right *)no_diamond);
    SHOW((Plain *)dressed_p);
    SHOW((Dressed *)(Plain *)dressed_p);
    SHOW(&(B &)object);
    SHOW(&(const C &)*bp);
    SHOW(&(C &)b_reference);
    SHOW((Right *)dp);
    SHOW((net::Node<long> *)dp);
    SHOW((net::Node<long> *)rp);
    SHOW(&(net::Node<long> &)diamond);
    SHOW((B *)(Second *)tp);
    SHOW((Twice *)(Second *)second_b);
    SHOW(static_cast<B *>(cp));
    SHOW(&static_cast<C &>(*bp));
    SHOW(reinterpret_cast<B *>(cp));
    SHOW(dynamic_cast<A *>(bp));
    SHOW(dynamic_cast<Diamond *>(np));
    SHOW(dynamic_cast<Right *>(np));
    SHOW(dynamic_cast<Right *>(lone_np));
    SHOW(dynamic_cast<Left *>(lone_np));
    SHOW(dynamic_cast<Diamond *>(ap));
    SHOW(no_b ? bp : cp);
    SHOW(&diamond.hidden);
    std::fflush(stdout);
    if (argc > 1)
        std::getchar();
    ready();
    static_cast<A &>(object).a = 10;
    ready();
    object.b = 20;
    ready();
    object.c = 30;
    ready();
    diamond.right = 70;
    visit(nullptr, &lone);
    visit(&object, &diamond);
    return 0;
}
