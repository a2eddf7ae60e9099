package catalog

import "gateway/config"

// All is everything that a configuration may use.
var All = config.Catalog{Sources: Sources, Steps: Steps, Sinks: Sinks}
