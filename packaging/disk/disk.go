// Package disk is the layout of the appliance's disk, on which the image, GRUB and the running box agree.
package disk

// The partitions, by their numbers in the GPT.
const (
	// Drop is the FAT partition on which people put files. It is first, since some computers show no other.
	Drop = iota + 1
	// Boot holds GRUB. It is never written.
	Boot
	// Choice holds the State, as the one file of a tiny FAT. It is written in place, so a power cut cannot damage the FAT.
	Choice
	// SlotA and SlotB each hold a whole system with its kernel, as one squashfs.
	SlotA
	SlotB
	// Data grows to the end of the disk.
	Data
)

// SlotSize is the room for a system.
const SlotSize = 384 << 20

// DropOffset is where the Drop partition begins.
const DropOffset = 1 << 20

// Slot is "a" or "b".
type Slot string

// The two slots.
const (
	A Slot = "a"
	B Slot = "b"
)

// Other returns the other slot.
func (s Slot) Other() Slot {
	if s == A {
		return B
	}
	return A
}

// Partition returns the number of the slot's partition.
func (s Slot) Partition() int {
	if s == A {
		return SlotA
	}
	return SlotB
}
