// An observer is deleted without unsubscribing, and is then called through its vtable.
#include <cstdio>
#include <vector>

#include "apart.h"

struct Observer {
    virtual void notify(int event) = 0;
    virtual ~Observer() = default;
};

struct Logger : Observer {
    int seen = 0;

    void notify(int event) override
    {
        seen += event;
    }
};

std::vector<Observer *> observers;

APART void close_window(Observer *observer)
{
    delete observer; /* GUILTY */
    std::puts("closed");
}

APART void broadcast(int event)
{
    for (Observer *observer : observers)
        observer->notify(event);
}

int main()
{
    observers.push_back(new Logger);
    observers.push_back(new Logger);
    broadcast(1);
    close_window(observers[0]);
    broadcast(2);
}
