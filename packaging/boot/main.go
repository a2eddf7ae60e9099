// Command boot flashes an image to a file, drops a folder's files on it, and boots it in QEMU:
// go run ./packaging/boot -drop FOLDER IMAGE
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"gateway/packaging/qemu"
)

func main() {
	log.SetFlags(0)
	machine := qemu.Machine{Reach: map[int]int{}}
	flag.IntVar(&machine.Page, "page", 8443, "the `port` on 127.0.0.1 at which the page appears")
	flag.StringVar(&machine.Arch, "arch", "", "amd64 or arm64 (default: from the image's name)")
	drop := flag.String("drop", "", "a `folder` whose files are put on the card")
	card := flag.String("card", "", "a `file` that keeps the card between runs; it is flashed only if it does not exist")
	flag.Func("reach", "let the box reach this `port` of 127.0.0.1, as "+qemu.Host+":PORT; may be repeated", func(text string) error {
		port, err := strconv.Atoi(text)
		machine.Reach[port] = port
		return err
	})
	if flag.Parse(); flag.NArg() != 1 {
		log.Print("usage: go run ./packaging/boot [flags] IMAGE")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := boot(machine, flag.Arg(0), *card, *drop); err != nil {
		log.Fatal(err)
	}
}

func boot(machine qemu.Machine, image, card, drop string) error {
	if machine.Arch == "" {
		if machine.Arch = "amd64"; strings.Contains(filepath.Base(image), "arm64") {
			machine.Arch = "arm64"
		}
	}
	if err := qemu.Check(machine.Arch); err != nil {
		return err
	}
	if card == "" {
		dir, err := os.MkdirTemp("", "gateway-card")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		card = filepath.Join(dir, "card.img")
	}
	machine.Card = qemu.Card(card)
	_, err := os.Stat(card)
	if errors.Is(err, fs.ErrNotExist) {
		err = machine.Card.Flash(image)
	}
	if err == nil && drop != "" {
		err = machine.Card.Drop(drop)
	}
	if err != nil {
		return err
	}
	return run(machine)
}

func run(machine qemu.Machine) error {
	fmt.Printf("The page will be at https://127.0.0.1:%d. Ctrl-C pulls the plug.\n", machine.Page)
	cmd := machine.Command()
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Process.Signal(<-signals) }() // it may have ended already
	return cmd.Wait()
}
