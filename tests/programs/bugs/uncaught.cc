// Nothing catches the exception of a failed look-up.
#include <map>
#include <string>

int main()
{
    const std::map<std::string, int> ports{{"http", 80}};

    return ports.at("gopher");
}
