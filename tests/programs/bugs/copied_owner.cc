// A class owns an array but has no copy constructor, so passing it by value frees the array.
#include "apart.h"

struct Buffer {
    char *bytes = new char[64]();

    ~Buffer()
    {
        delete[] bytes;
    }
};

APART int checksum(Buffer buffer)
{
    return buffer.bytes[0];
}

APART int upload(const Buffer &buffer)
{
    return checksum(buffer); /* GUILTY */
}

int main()
{
    const Buffer buffer;

    return upload(buffer);
}
