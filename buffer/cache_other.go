//go:build !linux

package buffer

func uncache(string) {}
