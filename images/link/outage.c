#include "outage.h"
#include "random.h"

#include <math.h>

// At the events of a Poisson process, the link draws anew whether it is out. An outage ends at the
// first event that draws "up", so events must come 1 / (1 - share) times in its mean length. Time
// is cut into slots of one event on average, each with its own seed, and the search for the last
// event goes backwards. It thus takes a few draws, however long the link has idled.
bool outage_at(struct outages outages, uint64_t seed, int64_t at_ns) {
    if (outages.share <= 0 || outages.mean_ns <= 0)
        return false;
    if (outages.share >= 1)
        return true;
    // A link that is nearly always out would otherwise have more slots than can be numbered.
    double slot_ns = fmax(1, (double)outages.mean_ns * (1 - outages.share));
    double at = (double)at_ns / slot_ns;
    for (int64_t slot = (int64_t)floor(at);; slot--) {
        uint64_t random = derive(seed, (uint64_t)slot);
        double event = 1 + log1p(-draw_share(&random));
        while (event >= 0) {
            bool out = draw_share(&random) < outages.share;
            if (event <= at - (double)slot)
                return out;
            event += log1p(-draw_share(&random));
        }
    }
}
