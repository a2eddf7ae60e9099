package image

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gateway/packaging/disk"
	"gateway/packaging/tool"
)

// Board is what a disk is made to boot on.
type Board string

// The boards.
const (
	UEFI Board = "uefi"
	// RaspberryPi is the Pi 3 and 4. Its system is that of any arm64 box.
	RaspberryPi Board = "rpi"
)

const (
	sector   = 512
	mebibyte = 1 << 20
)

type partition struct {
	name, kind string
	size       int64
}

// partitions are in the order of package disk.
var partitions = []partition{
	{"GATEWAY", "EBD0A0A2-B9E5-4433-87C0-68B6B72699C7", 288 * mebibyte},
	{"BOOT", "uefi", 64 * mebibyte},
	{"CHOICE", "8DA63339-0007-60C0-C436-083AC8230908", mebibyte},
	{"slot-a", "linux", disk.SlotSize},
	{"slot-b", "linux", disk.SlotSize},
	{"data", "linux", 128 * mebibyte},
}

func offsetOf(number int) int64 {
	offset := int64(disk.DropOffset)
	for _, p := range partitions[:number-1] {
		offset += p.size
	}
	return offset
}

// WriteDisk makes a disk image, with what Pack wrote in its first slot.
func (s *System) WriteDisk(path string, board Board, packed string) error {
	boot, err := s.bootFiles(board)
	if err != nil {
		return err
	}
	readme := filepath.Join(s.spareDir, "README.txt")
	image, err := os.Create(path)
	if err != nil {
		return err
	}
	defer image.Close()
	table := "label: gpt\n"
	for i, p := range partitions {
		table += fmt.Sprintf("start=%d, size=%d, name=%s, type=%s\n", offsetOf(i+1)/sector, p.size/sector, p.name, p.kind)
	}
	if err := errors.Join(image.Truncate(offsetOf(len(partitions)+1)+mebibyte), tool.Feed(table, "sfdisk", "--quiet", "--no-tell-kernel", path)); err != nil {
		return err
	}
	err = errors.Join(extract("boot/README.txt", readme), fillFAT(path, disk.Drop, readme), fillFAT(path, disk.Boot, boot...), s.fillChoice(image), fillSlot(image, packed))
	if board == RaspberryPi {
		err = errors.Join(err, showBootInMBR(image))
	}
	return errors.Join(err, image.Close())
}

func extract(name, path string) error {
	content, err := files.ReadFile(name)
	return errors.Join(err, put(path, content, 0o644))
}

// bootFiles returns the files and folders of the Boot partition.
func (s *System) bootFiles(board Board) ([]string, error) {
	spare := func(name string) string { return filepath.Join(s.spareDir, name) }
	if err := s.unpackSpare("grub-efi-" + s.arch + "-unsigned"); err != nil {
		return nil, err
	}
	platform, suffix := "x86_64", "x64"
	if s.arch == "arm64" {
		platform, suffix = "arm64", "aa64"
	}
	paths := []string{spare("EFI")}
	err := errors.Join(extract("boot/grub.cfg", spare("EFI/debian/grub.cfg")),
		copyFile(spare("usr/lib/grub/"+platform+"-efi/monolithic/grub"+suffix+".efi"), spare("EFI/BOOT/BOOT"+strings.ToUpper(suffix)+".EFI")))
	if board != RaspberryPi {
		return paths, err
	}
	err = errors.Join(err, s.unpackSpare("raspi-firmware"), s.unpackSpare("u-boot-rpi"), extract("boot/config.txt", spare("config.txt")))
	for _, pattern := range []string{
		"config.txt", "trees/*", "usr/lib/u-boot/rpi_arm64/u-boot.bin", "usr/lib/raspi-firmware/bootcode.bin", "usr/lib/raspi-firmware/overlays",
		"usr/lib/raspi-firmware/start.elf", "usr/lib/raspi-firmware/start4.elf", "usr/lib/raspi-firmware/fixup.dat", "usr/lib/raspi-firmware/fixup4.dat",
	} {
		matches := glob(spare(pattern))
		if paths = append(paths, matches...); matches == nil {
			err = errors.Join(err, fmt.Errorf("the packages for the Raspberry Pi have no %s", pattern))
		}
	}
	return paths, err
}

// fatShapes are for mkfs.fat, and end with the size in KiB.
var fatShapes = map[int]string{
	disk.Drop: fmt.Sprint("-F 32 -s 8 ", partitions[disk.Drop-1].size>>10),
	// FAT32 needs 65,525 clusters.
	disk.Boot: fmt.Sprint("-F 32 -s 1 ", partitions[disk.Boot-1].size>>10),
	// Six reserved sectors, and one each for the table and the folder, put the first file at disk.StateOffset.
	disk.Choice: "-F 12 -s 1 -a -R 6 -f 1 -r 16 64",
}

func fillFAT(image string, number int, paths ...string) error {
	offset := offsetOf(number)
	start := strconv.FormatInt(offset/sector, 10)
	err := tool.Run("mkfs.fat", append([]string{"-n", partitions[number-1].name, "-h", start, "--offset", start, image}, strings.Fields(fatShapes[number])...)...)
	if err != nil {
		return err
	}
	return tool.Run("mcopy", slices.Concat([]string{"-s", "-i", fmt.Sprint(image, "@@", offset)}, paths, []string{"::"})...)
}

func (s *System) fillChoice(image *os.File) error {
	path, state := filepath.Join(s.spareDir, "state"), disk.State{Good: disk.A, Fresh: true}.Bytes()
	if err := errors.Join(put(path, state, 0o644), fillFAT(image.Name(), disk.Choice, path)); err != nil {
		return err
	}
	found := make([]byte, len(state))
	if _, err := image.ReadAt(found, offsetOf(disk.Choice)+disk.StateOffset); err != nil || !bytes.Equal(found, state) {
		return cmp.Or(err, errors.New("mkfs.fat has not put the boot state where the box looks for it"))
	}
	return nil
}

func fillSlot(image *os.File, packed string) error {
	system, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer system.Close()
	size, err := io.Copy(io.NewOffsetWriter(image, offsetOf(disk.SlotA)), system)
	if size > disk.SlotSize {
		return fmt.Errorf("the system has %d bytes, which does not fit a slot", size)
	}
	return err
}

// showBootInMBR lists the Boot partition first in the old kind of table, which is all that the Pi 3's ROM reads.
// Windows may prefer that table, so the Drop partition is there too.
func showBootInMBR(image *os.File) error {
	const tableOffset, fat32, protective = 446, 0x0c, 0xee
	type entry struct {
		Active      byte
		First       [3]byte
		Kind        byte
		Last        [3]byte
		Start, Size uint32
	}
	byLBA := [3]byte{0xfe, 0xff, 0xff}
	fat := func(active byte, number int) entry {
		return entry{active, byLBA, fat32, byLBA, uint32(offsetOf(number) / sector), uint32(partitions[number-1].size / sector)}
	}
	return binary.Write(io.NewOffsetWriter(image, tableOffset), binary.LittleEndian, []entry{
		fat(0x80, disk.Boot), fat(0, disk.Drop), {0, byLBA, protective, byLBA, 1, disk.DropOffset/sector - 1},
	})
}
