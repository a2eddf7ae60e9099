package connectors

// Drop accounts for the next event as left out on purpose.
func (o *Outcome) Drop(reason string) {
	if o.Dropped == nil {
		o.Dropped = map[string]int{}
	}
	o.Dropped[reason]++
	o.Done++
}

// Reject accounts for the next event as one that can never be delivered.
func (o *Outcome) Reject(fault Fault) {
	o.Rejected = append(o.Rejected, Refusal{o.Done, fault})
	o.Done++
}

// Add accounts for the next event of a sink that writes value by value. It is
// delivered if any was written, and the faults are those that never can be.
func (o *Outcome) Add(written bool, faults []Fault) {
	switch {
	case written:
		for _, fault := range faults {
			o.SetAside = append(o.SetAside, Refusal{o.Done, fault})
		}
		o.Done++
	case len(faults) > 0:
		o.Reject(faults[0])
	default:
		o.Drop("nothing to write")
	}
}
