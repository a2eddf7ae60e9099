package decode

const sparkplugNamespace = "spBv1.0"

func (d *Decoder) sparkplugMessage([]byte) error {
	return faultf(reasonMalformed, "Sparkplug B is not decoded")
}
