package servers

import "gateway/test/servers/process"

// Usage returns what the running program has consumed since its start.
func (p *program) Usage() process.Usage {
	p.t.Helper()
	usage, err := p.run.Usage()
	must(p.t, err)
	return usage
}
