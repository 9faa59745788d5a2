package whatsapp

import (
	"strings"
	"unicode"

	"baihu/internal/channel"
	"baihu/internal/channel/markup"
)

// The keys of its section.
const (
	accessToken   = "access_token"
	phoneNumberID = "phone_number_id"
	appSecret     = "app_secret"
	verifyToken   = "verify_token"
)

const webhookPath = "/whatsapp"

// Kind describes the service.
func Kind() channel.Kind {
	return channel.Kind{
		Name: "whatsapp", New: newService,
		Keys: []channel.Key{
			{Name: accessToken, Source: "of a system user"},
			{Name: phoneNumberID, Source: "from API Setup"},
			{Name: appSecret, Source: "from the app's basic settings"},
			{Name: verifyToken, Generated: true},
		},
		NextStep: "In the app's WhatsApp configuration, give the gateway's public address with " + webhookPath + " as the callback URL, and subscribe to messages.",
		Webhook: &channel.Webhook{
			Path: webhookPath, SignatureHeader: "X-Hub-Signature-256", SigningKey: appSecret, Signed: signed, Challenge: answerChallenge,
		},
		Allowlist: "allowed_numbers", ID: senderID, ChatIsSender: true,
		Dialect: markup.WhatsApp, Limit: 4096, ButtonLimit: 1024, CommandSign: "/",
	}
}

func senderID(entry string) string {
	if isUserID(entry) {
		return entry
	}
	return number(entry)
}

// isUserID recognises a business-scoped user ID, such as US.13491208655302741918.
func isUserID(id string) bool {
	const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	country, rest, _ := strings.Cut(id, ".")
	return len(country) == 2 && strings.Trim(country, capitals) == "" &&
		rest != "" && strings.Trim(rest, capitals+"abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// number drops what people write between the digits, and the invisible marks that a phone copies with them.
func number(entry string) string {
	return channel.NumericID(strings.Map(func(r rune) rune {
		if strings.ContainsRune("+().", r) || unicode.In(r, unicode.White_Space, unicode.Pd, unicode.Cf) {
			return -1
		}
		return r
	}, entry))
}
