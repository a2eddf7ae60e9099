// Package qemu boots the appliance's UEFI images in a virtual machine.
package qemu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"gateway/packaging/tool"
)

// Host is the address at which the guest finds the ports that it may reach.
const Host = "10.0.2.100"

type platform struct {
	program, pkg, firmware, firmwarePkg string
	args                                []string
}

var platforms = map[string]platform{
	"amd64": {"qemu-system-x86_64", "qemu-system-x86", "/usr/share/ovmf/OVMF.fd", "ovmf", []string{"-machine", "q35,sata=off"}},
	"arm64": {"qemu-system-aarch64", "qemu-system-arm", "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", "qemu-efi-aarch64", []string{"-machine", "virt"}},
}

// Check says how to install what is missing for an architecture.
func Check(arch string) error {
	p, known := platforms[arch]
	if !known {
		return fmt.Errorf("there is no UEFI image for %q; choose amd64 or arm64", arch)
	}
	err := tool.Needs{p.program: p.pkg, "mcopy": "mtools", "socat": "socat"}.Check()
	if _, missing := os.Stat(p.firmware); missing != nil {
		err = errors.Join(err, fmt.Errorf("there is no UEFI firmware: run `apt-get install %s`", p.firmwarePkg))
	}
	return err
}

// Machine is a box with 512 MB, a watchdog, and a network that leads nowhere but where it says.
type Machine struct {
	Arch string
	Card Card
	// Page is the port on loopback at which the guest's page appears.
	Page int
	// Reach maps ports of Host to those of servers on loopback.
	Reach map[int]int
	// More are further arguments for QEMU.
	More []string
}

// Command returns QEMU, with the guest's console on its standard output.
func (m Machine) Command() *exec.Cmd {
	p := platforms[m.Arch]
	network := fmt.Sprintf("user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:%d-:8080", m.Page)
	for inside, outside := range m.Reach {
		network += fmt.Sprintf(",guestfwd=tcp:%s:%d-cmd:socat - TCP:127.0.0.1:%d", Host, inside, outside)
	}
	cmd := exec.Command(p.program, p.args...)
	cmd.Args = append(cmd.Args, m.processor()...)
	cmd.Args = append(cmd.Args, "-m", "512", "-nodefaults", "-display", "none", "-serial", "stdio", "-bios", p.firmware,
		"-drive", "id=card,if=none,format=raw,discard=unmap,file="+strings.ReplaceAll(string(m.Card), ",", ",,"), "-device", "virtio-blk-pci,drive=card,bootindex=0",
		"-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-rng-pci", "-device", "i6300esb")
	cmd.Args = append(cmd.Args, m.More...)
	return cmd
}

var virtualisation = regexp.MustCompile(`\b(vmx|svm)\b`)

// processor lets QEMU try KVM first, and fall back to emulation by itself.
func (m Machine) processor() []string {
	var args []string
	// Some virtual machines offer a KVM without the processor's support, and firmware crashes in that.
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	if m.Arch == runtime.GOARCH && (m.Arch != "amd64" || virtualisation.Match(cpu)) {
		args = []string{"-accel", "kvm"}
	}
	if m.Arch == "arm64" {
		// Emulating pointer authentication and SVE is slow.
		args = append(args, "-cpu", "max,pauth=off,sve=off")
	}
	return append(args, "-accel", "tcg")
}
