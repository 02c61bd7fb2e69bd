package linux

// Parts maps each build option that a feature or a built-in advisory rests on,
// less CONFIG_, to its module. That is "" for one that cannot be a module.
var Parts = map[string]string{
	"AF_RXRPC":                      "rxrpc",
	"AF_UNIX_OOB":                   "",
	"ANDROID_BINDER_IPC":            "", // a module, of another name, only where a vendor has made it one
	"ARM":                           "",
	"ARM64":                         "",
	"BPF_SYSCALL":                   "",
	"BRIDGE_EBT_SNAT":               "ebt_snat",
	"CIFS":                          "cifs",
	"CIFS_UPCALL":                   "",
	"COMPAT":                        "",
	"CRYPTO_ESSIV":                  "essiv",
	"CRYPTO_USER_API":               "af_alg",
	"CRYPTO_USER_API_AEAD":          "algif_aead",
	"HID":                           "hid",
	"IA32_EMULATION":                "",
	"INET6_ESP":                     "esp6",
	"INET_ESP":                      "esp4",
	"IO_URING":                      "",
	"IPV6":                          "ipv6",
	"IP_SCTP":                       "sctp",
	"IP_SET_BITMAP_IP":              "ip_set_bitmap_ip",
	"KEYS":                          "",
	"KVM":                           "kvm",
	"KVM_AMD":                       "kvm_amd",
	"NETFILTER":                     "",
	"NETFILTER_XTABLES":             "x_tables",
	"NETFILTER_XT_TARGET_IDLETIMER": "xt_IDLETIMER",
	"NET_ACT_PEDIT":                 "act_pedit",
	"NET_SCHED":                     "",
	"NET_SCH_HFSC":                  "sch_hfsc",
	"NET_SCH_QFQ":                   "sch_qfq",
	"NET_SCH_TEQL":                  "sch_teql",
	"NF_TABLES":                     "nf_tables",
	"OVERLAY_FS":                    "overlay",
	"PACKET":                        "af_packet",
	"PERF_EVENTS":                   "",
	"POSIX_CPU_TIMERS_TASK_WORK":    "",
	"RDS":                           "rds",
	"SND":                           "snd",
	"SND_USB_AUDIO":                 "snd_usb_audio",
	"TLS":                           "tls",
	"TUN":                           "tun",
	"USB":                           "usbcore",
	"USB_VIDEO_CLASS":               "uvcvideo",
	"USERFAULTFD":                   "",
	"USER_NS":                       "",
	"VSOCKETS":                      "vsock",
	"VSOCKETS_LOOPBACK":             "vsock_loopback",
	"WATCH_QUEUE":                   "",
	"X86":                           "",
	"X86_X32":                       "", // its name before Linux 5.18
	"X86_X32_ABI":                   "",
	"XFRM":                          "",
	"XFRM_ESPINTCP":                 "",
	"XFRM_INTERFACE":                "xfrm_interface",
	"XFS_FS":                        "xfs",
}

// The settings that decide who may use a feature. Those of a module are its
// parameters, and the others sysctls.
const (
	IOURingDisabled     = "kernel.io_uring_disabled"
	IOURingGroup        = "kernel.io_uring_group"
	BPFDisabled         = "kernel.unprivileged_bpf_disabled"
	PerfParanoid        = "kernel.perf_event_paranoid"
	PtraceScope         = "kernel.yama.ptrace_scope"
	UserNamespaceQuota  = "user.max_user_namespaces"
	NetNamespaceQuota   = "user.max_net_namespaces"
	UserNamespaceClone  = "kernel.unprivileged_userns_clone"
	UserNamespaceByRule = "kernel.apparmor_restrict_unprivileged_userns"
	NestedIntel         = "kvm_intel.nested"
	NestedAMD           = "kvm_amd.nested"
)

// Sysctls and Parameters list the settings that are read.
var (
	Sysctls = []string{
		IOURingDisabled, IOURingGroup, BPFDisabled, PerfParanoid, PtraceScope,
		UserNamespaceQuota, NetNamespaceQuota, UserNamespaceClone, UserNamespaceByRule,
	}
	Parameters = []string{NestedIntel, NestedAMD}
)
