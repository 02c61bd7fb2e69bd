// Package planted holds the identifiers that the lab host is given. A test that
// finds one of them in a sandbox knows that the leak is true.
package planted

// The lab host's identity.
const (
	Product     = "PlantedProduct-7Q"
	ProductUUID = "5a4d9a06-e1ab-4c0d-9e55-0b5e55ed1ab5"
	BoardSerial = "PLANTED-BOARD-4471"
	// DiskSerial is an NVMe disk's, and VirtioSerial a virtio disk's.
	DiskSerial   = "PLANTED-DISK-9035"
	VirtioSerial = "PLANTED-VIRTIO-2268"
	Hostname     = "planted-host-x3"
	MachineID    = "91a7ed00c0ffee4b8d1ab0575eed1d42"
	// Address is from a range kept for documentation (RFC 5737).
	Address = "198.51.100.77"
)

// All returns every planted value.
func All() []string {
	return []string{Product, ProductUUID, BoardSerial, DiskSerial, VirtioSerial, Hostname, MachineID, Address}
}
