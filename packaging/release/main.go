// Command release builds all files of a release: go run ./packaging/release -version 1.4.0
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gateway/packaging/build"
	"gateway/packaging/image"
	"gateway/packaging/tool"
)

func main() {
	log.SetFlags(0)
	r := build.Release{Source: "."}
	flag.StringVar(&r.Version, "version", "0.0.0", "the version")
	flag.StringVar(&r.Out, "out", "dist", "the `folder` for the results")
	flag.StringVar(&r.Mirror, "mirror", "", "the `URL` of a Debian mirror, with security updates at URL-security (default: that of the machine's apt)")
	targets := flag.String("targets", "amd64,arm64,armv7", "the processors to build for")
	images := flag.Bool("images", true, "build disk images and updates too")
	flag.Parse()
	if err := release(r, strings.Split(*targets, ","), *images); err != nil {
		log.Fatal(err)
	}
}

func release(r build.Release, targets []string, images bool) (err error) {
	if r.Time, err = sourceTime(); err != nil {
		return err
	}
	if r.Out, err = filepath.Abs(r.Out); err != nil {
		return err
	}
	if images {
		err = image.Needs.Check()
	}
	if err := cmp.Or(err, r.Check()); err != nil {
		return err
	}
	if r.Work, err = os.MkdirTemp("", "gateway-release"); err != nil {
		return err
	}
	defer os.RemoveAll(r.Work)
	for _, name := range targets {
		target, err := build.TargetNamed(name)
		if err != nil {
			return err
		}
		if !images {
			target.Boards = nil
		}
		if err := releaseFor(r, target); err != nil {
			return err
		}
	}
	return r.Checksums()
}

func releaseFor(r build.Release, target build.Target) error {
	if err := r.Binary(target); err != nil {
		return err
	}
	if _, err := r.Deb(target); err != nil {
		return err
	}
	if target.Boards == nil {
		return r.Notices(target, nil)
	}
	system, err := r.System(target)
	if err != nil {
		return err
	}
	if _, err := r.Update(target, system); err != nil {
		return err
	}
	for _, board := range target.Boards {
		if _, err := r.Image(target, system, board); err != nil {
			return err
		}
	}
	return r.Notices(target, system)
}

// sourceTime is that of the last commit, so that building it again gives the same packages.
func sourceTime() (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		var err error
		if text, err = tool.Output(exec.Command("git", "log", "-1", "--format=%ct")); err != nil {
			return time.Time{}, fmt.Errorf("outside a git repository, set SOURCE_DATE_EPOCH: %w", err)
		}
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return time.Unix(seconds, 0), err
}
