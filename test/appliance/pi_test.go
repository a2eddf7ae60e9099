package appliance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/packaging/image"
	"gateway/packaging/qemu"
	"gateway/test/servers/process"
)

// QEMU's Pi 3 cannot run the Pi's own firmware. The test stands in for that: it finds
// the partition as the ROM does, and starts U-Boot with the device tree from there.
func TestRaspberryPi3(t *testing.T) {
	if need(t); !full() {
		t.Skip("only with -release full")
	}
	need(t, image.Needs.Check(), qemu.Check("arm64"))
	r, target := newRelease(t, "arm64")
	system := get(r.System(target))(t)
	get(r.Update(target, system))(t)
	bootPi(t, get(r.Image(target, system, image.RaspberryPi))(t))
}

func bootPi(t *testing.T, image string) {
	g, dir := newGuest(t, artefacts{arch: "arm64", image: image}, nil), t.TempDir()
	g.drop(t, map[string]string{"gateway.yaml": "name: pi\n"})
	card := string(g.machine.Card)
	start := field(run(t, exec.Command("sfdisk", "--label-nested", "dos", "--dump", card)), `img1 : start= *(\d+),.*type=c\b`)
	run(t, exec.Command("mcopy", "-i", fmt.Sprint(card, "@@", start, "S"), "::bootcode.bin", "::start.elf", "::u-boot.bin", "::bcm2837-rpi-3-b.dtb", dir))
	// QEMU resets the board as soon as its watchdog is started, so that is hidden.
	tree := filepath.Join(dir, "bcm2837-rpi-3-b.dtb")
	must(t, os.WriteFile(tree, bytes.ReplaceAll(get(os.ReadFile(tree))(t), []byte("brcm,bcm2835-pm"), []byte("none,bcm2835-pm")), 0o600))

	g.run = get(process.Start(exec.Command("qemu-system-aarch64", "-machine", "raspi3b", "-display", "none", "-monitor", "none", "-serial", "null", "-serial", "stdio",
		"-kernel", filepath.Join(dir, "u-boot.bin"), "-dtb", tree, "-drive", "if=sd,format=raw,file="+card,
		"-netdev", "user,id=net,restrict=on", "-device", "usb-net,netdev=net"), g.console))(t)
	g.await(t, func() error {
		if status, _ := g.machine.Card.Read("status.txt"); !strings.Contains(status, "pi is running\n") {
			return fmt.Errorf("the card says:\n%s", status)
		}
		return nil
	})
}
