/* Connects to a socket that it has made in the current directory. */
#include <sys/socket.h>
#include <sys/un.h>

int main(void)
{
    const struct sockaddr_un name = {AF_UNIX, "socket"};
    const struct sockaddr *address = (const struct sockaddr *)&name;
    const int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);

    return server < 0 || client < 0 || bind(server, address, sizeof(name)) || listen(server, 1) ||
           connect(client, address, sizeof(name));
}
