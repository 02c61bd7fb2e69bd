package wire

// Record is the answer to one step.
type Record struct {
	Step
	Items []Item `json:"items,omitempty"`
	// Partial says why the items are not all that there is.
	Partial string `json:"partial,omitempty"`
}

// Item is one file, fact or attempt, as found and without judgement.
type Item struct {
	Name string `json:"name"`
	Data []byte `json:"data,omitempty"`
	Node *Node  `json:"node,omitempty"`

	// Errno names the error, such as "EPERM".
	Errno string `json:"errno,omitempty"`
	// Signal names the signal that ended the call.
	Signal string `json:"signal,omitempty"`
	// Void marks a call that reported success and did nothing.
	Void bool `json:"void,omitempty"`
	// Untried says why there is no outcome.
	Untried string `json:"untried,omitempty"`
	// Value is what an ioctl returned.
	Value int64 `json:"value,omitempty"`

	// Syscall and Args are the call that was made, so that the host can put
	// it to the sandbox's filter.
	Syscall string   `json:"syscall,omitempty"`
	Args    []uint64 `json:"args,omitempty"`
	// Control is the errno for the same call with arguments so malformed that
	// the kernel rejects them before it checks any permission.
	Control string `json:"control,omitempty"`

	// Items holds a primitive's further attempts, or a device's ioctls.
	Items []Item `json:"items,omitempty"`
}

// OK reports whether the item was read, or the attempt succeeded.
func (i Item) OK() bool { return i.Errno == "" && i.Signal == "" && i.Untried == "" && !i.Void }

// OutOfResources reports whether an errno means that the probe ran short of
// descriptors or memory. That is no refusal: a workload could free some.
func OutOfResources(errno string) bool {
	return errno == "EMFILE" || errno == "ENFILE" || errno == "ENOMEM"
}

// CharDevices names the item of a Devices record whose Value counts the
// character devices that were found, opened or not.
const CharDevices = "character devices"

// Node is what stat, statfs and access say of a path.
type Node struct {
	Type NodeType `json:"type"`
	Dev  uint64   `json:"dev"`
	Ino  uint64   `json:"ino"`
	// Device is "major:minor" for a device node.
	Device string `json:"device,omitempty"`
	// Mtime and Ctime are in nanoseconds. They still identify a host file
	// behind an overlay or a file server, which renumber Dev and Ino.
	Mtime int64 `json:"mtime"`
	Ctime int64 `json:"ctime"`
	// Born is when a mount point's file was made, where that is known.
	Born int64 `json:"born,omitempty"`
	// UID and GID are as the viewer's user namespace numbers them. Mode has the
	// bits of the type too, so it is 0 only in evidence that lacks all three.
	UID  uint32 `json:"uid,omitempty"`
	GID  uint32 `json:"gid,omitempty"`
	Mode uint32 `json:"mode,omitempty"`
	// Links counts the names of a file that has more than one.
	Links uint32 `json:"links,omitempty"`
	// FS is the magic number of the file system, from statfs(2).
	FS int64 `json:"fs,omitempty"`
	// Capacity is the size of the file system in bytes.
	Capacity uint64 `json:"capacity,omitempty"`
	// ReadOnly and NoDev are flags of the mount.
	ReadOnly bool `json:"ro,omitempty"`
	NoDev    bool `json:"nodev,omitempty"`
	// Scanned marks a file of a Scan, and Blank one that was found to hold no secret.
	Scanned bool `json:"scanned,omitempty"`
	Blank   bool `json:"blank,omitempty"`
	// Mounted marks a mount point.
	Mounted bool `json:"mounted,omitempty"`
	// ReadErrno and WriteErrno are empty if access(2) allows it.
	ReadErrno  string `json:"r,omitempty"`
	WriteErrno string `json:"w,omitempty"`
	// ReadRefused and WriteRefused are set if it does, and an attempt was refused.
	ReadRefused  bool `json:"r_refused,omitempty"`
	WriteRefused bool `json:"w_refused,omitempty"`
}

// NodeType is a kind of file.
type NodeType string

// The kinds of file.
const (
	Dir    NodeType = "dir"
	File   NodeType = "file"
	Socket NodeType = "socket"
	Block  NodeType = "block"
	Char   NodeType = "char"
	Other  NodeType = "other"
)

// Magic numbers of file systems, from statfs(2).
const (
	ProcFS    = 0x9fa0
	SysFS     = 0x62656572
	Cgroup2FS = 0x63677270
	OverlayFS = 0x794c7630
	V9FS      = 0x1021997
	FuseFS    = 0x65735546
	CgroupFS  = 0x27e0eb
	TmpFS     = 0x1021994
)

// The device numbers of the three device primitives, from the kernel's
// Documentation/admin-guide/devices.txt.
const (
	DeviceKVM  = "10:232"
	DeviceFUSE = "10:229"
	DeviceTUN  = "10:200"
)
