// An object with virtual functions is cleared as if it were a plain struct.
#include <cstring>
#include <memory>

#include "apart.h"

struct Shape {
    double width = 1, height = 2;

    virtual double area() const
    {
        return width * height;
    }
    virtual ~Shape() = default;
};

APART void reset(Shape *shape)
{
    std::memset(static_cast<void *>(shape), 0, sizeof *shape); /* GUILTY */
}

APART double measure(const Shape &shape)
{
    return shape.area() + 1;
}

int main()
{
    const auto shape = std::make_unique<Shape>();

    reset(shape.get());
    return measure(*shape) != 1;
}
