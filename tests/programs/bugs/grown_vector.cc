// A reference into a vector outlives the push_back that moves its elements.
#include <vector>

#include "apart.h"

struct Route {
    const int *cost;
    long hops;
};

int unit_cost = 1;

APART int cost_of(const Route &route)
{
    return *route.cost;
}

APART int add_detour(std::vector<Route> &routes)
{
    const Route &best = routes.front();

    routes.push_back({&unit_cost, 2}); /* GUILTY */
    return cost_of(best) + 1;
}

int main()
{
    std::vector<Route> routes{{&unit_cost, 1}};

    return add_detour(routes) != 2;
}
