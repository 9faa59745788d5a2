package config

import "testing"

func TestUnsetSection(t *testing.T) {
	for before, after := range map[string]string{
		"# top\n[channels_config.slack] # mine\nallowed_users = [\n  'U1',\n]\nchannel_id = 'C1'\n[agent]\n": "# top\n[agent]\n",
		"[channels_config]\r\nslack.channel_id = 'C1'\r\ndiscord.guild_id = 1\r\nslack.allowed_users = []":   "[channels_config]\r\ndiscord.guild_id = 1\r\n",
		"[channels_config]\nslack = { channel_id = 'C1' }\n":                                                 "[channels_config]\n",
		"[channels_config.slack]": "",
		"[agent]\n":               "[agent]\n",
	} {
		d, err := parse([]byte(before))
		if err == nil {
			d, err = UnsetSection("channels_config.slack").apply(d, field{})
		}
		if err != nil {
			t.Errorf("%q: %v", before, err)
		} else if string(d.text) != after {
			t.Errorf("%q becomes %q, want %q", before, d.text, after)
		}
	}
}
