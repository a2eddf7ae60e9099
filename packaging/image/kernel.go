package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gateway/packaging/tool"
)

// Modules are named by the start of their path below kernel/.
var (
	// unusedModules have no use on a wired box without a screen or a speaker.
	unusedModules = strings.Fields(`sound/ fs/ net/ drivers/accel/ drivers/atm/ drivers/bluetooth/ drivers/comedi/ drivers/firewire/ drivers/gpu/
		drivers/hid/ drivers/iio/ drivers/infiniband/ drivers/input/ drivers/isdn/ drivers/md/ drivers/media/ drivers/mtd/ drivers/net/can/
		drivers/net/wireless/ drivers/net/wwan/ drivers/nfc/ drivers/scsi/ drivers/staging/ drivers/target/ drivers/usb/gadget/ drivers/video/
		drivers/net/ethernet/mellanox/ drivers/net/ethernet/chelsio/ drivers/net/ethernet/qlogic/ drivers/net/ethernet/sfc/ drivers/net/ethernet/netronome/
		arch/x86/kvm/`)
	fileSystems = strings.Fields("fs/ext4/ fs/fat/ fs/nls/nls_ascii fs/nls/nls_cp437 fs/nls/nls_utf8 fs/efivarfs/ net/dsa/")
	// earlyModules lead to the disk. The watchdogs are there so that systemd finds one at its start.
	earlyModules = strings.Fields(`fs/squashfs/ drivers/ata/ahci drivers/ata/ata_piix drivers/ata/ata_generic drivers/block/virtio_blk drivers/virtio/virtio_pci
		drivers/virtio/virtio_mmio drivers/scsi/sd_mod drivers/scsi/virtio_scsi drivers/scsi/hv_storvsc drivers/scsi/vmw_pvscsi drivers/nvme/host/nvme.ko
		drivers/mmc/core/ drivers/mmc/host/ drivers/usb/host/ drivers/usb/storage/usb-storage drivers/usb/storage/uas drivers/usb/dwc2/ drivers/usb/dwc3/
		drivers/pci/controller/ drivers/phy/ drivers/clk/ drivers/reset/ drivers/regulator/ drivers/pinctrl/ drivers/dma/bcm2835 drivers/watchdog/`)
)

// prepareKernel thins out the modules, and leaves the kernel and its initramfs in spareDir.
func (s *System) prepareKernel() error {
	dirs, kernels := glob(s.path("usr/lib/modules/*")), glob(s.path("boot/vmlinuz-*"))
	if len(dirs) != 1 || len(kernels) != 1 {
		return fmt.Errorf("expected one kernel, and found %v", kernels)
	}
	dir, version := dirs[0], filepath.Base(dirs[0])
	index := func(root string) error { return tool.Run("depmod", "--basedir", root, version) }
	if err := index(s.Dir); err != nil {
		return err
	}
	all, err := readModules(dir)
	if err != nil {
		return err
	}
	early := all.needed(func(name string) bool { return hasAnyPrefix(name, earlyModules...) })
	kept := all.needed(func(name string) bool {
		return early[name] || hasAnyPrefix(name, fileSystems...) || !hasAnyPrefix(name, unusedModules...)
	})
	initramfs := filepath.Join(s.spareDir, "initramfs")
	for name := range all {
		switch path := filepath.Join("kernel", name); {
		case early[name]:
			err = errors.Join(err, copyFile(filepath.Join(dir, path), filepath.Join(initramfs, "lib/modules", version, path)))
		case !kept[name]:
			err = errors.Join(err, os.Remove(filepath.Join(dir, path)))
		}
	}
	if err = errors.Join(err, index(initramfs), s.packInitramfs(initramfs), os.Rename(kernels[0], filepath.Join(s.spareDir, "linux"))); err != nil {
		return err
	}
	// The Raspberry Pi's firmware needs the device trees.
	for _, tree := range glob(s.path("usr/lib/linux-image-*/broadcom/bcm*rpi*.dtb")) {
		err = errors.Join(err, copyFile(tree, filepath.Join(s.spareDir, "trees", filepath.Base(tree))))
	}
	return errors.Join(err, index(s.Dir))
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return put(to, content, 0o755)
}

// modules maps each to itself and all that it depends on.
type modules map[string][]string

func readModules(dir string) (modules, error) {
	text, err := os.ReadFile(filepath.Join(dir, "modules.dep"))
	all := modules{}
	for line := range strings.Lines(string(text)) {
		names := strings.Fields(strings.ReplaceAll(" "+strings.Replace(line, ":", "", 1), " kernel/", " "))
		all[names[0]] = names
	}
	return all, err
}

func (all modules) needed(wanted func(name string) bool) map[string]bool {
	needed := map[string]bool{}
	for name, needs := range all {
		if wanted(name) {
			for _, other := range needs {
				needed[other] = true
			}
		}
	}
	return needed
}

// packInitramfs does not compress, since the modules are compressed and few of them get loaded.
func (s *System) packInitramfs(dir string) error {
	script, err := files.ReadFile("boot/init")
	err = errors.Join(err, put(filepath.Join(dir, "init"), script, 0o755), copyFile(s.path("usr/bin/busybox"), filepath.Join(dir, "bin/busybox")))
	for _, name := range []string{"dev", "proc", "root", "run", "sys"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	var names strings.Builder
	err = errors.Join(err, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(&names, name)
		return errors.Join(err, os.Chtimes(filepath.Join(dir, name), s.built, s.built))
	}))
	if err != nil {
		return err
	}
	cpio := exec.Command("cpio", "--create", "--format=newc", "--owner=0:0", "--reproducible", "--quiet", "--file="+filepath.Join(s.spareDir, "initrd"))
	cpio.Dir, cpio.Stdin = dir, strings.NewReader(names.String())
	_, err = tool.Output(cpio)
	return err
}
