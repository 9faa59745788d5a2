package browser

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Find returns the configured program, or else an installed Chromium or Chrome, or "". It looks only where
// packages put them, and so never finds a snap, which cannot start in another sandbox.
func Find(configured string) string {
	if runtime.GOOS != "linux" {
		return ""
	}
	places := strings.Fields(`/usr/lib/chromium/chromium /usr/lib64/chromium-browser/chromium-browser /usr/lib/chromium-browser/chromium-browser
		/usr/lib64/chromium/chrome /opt/google/chrome/chrome /run/current-system/sw/bin/chromium`)
	if configured != "" {
		places = []string{configured}
	}
	i := slices.IndexFunc(places, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
	if i < 0 {
		return ""
	}
	return places[i]
}

// flags keep the browser from speaking to anybody of its own accord, and every navigation in sight. The services that
// no flag turns off are given a port that it refuses to connect to. Without RenderDocument, a site's pages share a compositor.
const flags = `--remote-debugging-pipe --no-first-run --no-default-browser-check --no-startup-window --password-store=basic
	--disable-background-networking --disable-component-update --disable-sync --disable-extensions --disable-default-apps --disable-breakpad
	--disable-component-extensions-with-background-pages --disable-domain-reliability --disable-client-side-phishing-detection --no-pings
	--disable-field-trial-config --disable-search-engine-choice-screen --disable-back-forward-cache --disable-hang-monitor --disable-quic
	--disable-features=Prerender2,Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,NetworkTimeServiceQuerying,HttpsUpgrades,PaintHolding,RenderDocument,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton
	--disable-blink-features=AutomationControlled --webrtc-ip-handling-policy=disable_non_proxied_udp --proxy-bypass-list=<-loopback>
	--component-updater=url-source=https://none.invalid:1 --gaia-url=https://none.invalid:1 --gcm-checkin-url=https://none.invalid:1`

// unseenFlags are for a browser in baihu's sandbox, inside which its own cannot be set up. The cap on a page's heap
// makes it crash by itself before the sandbox's cap ends them all.
const unseenFlags = `--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --mute-audio --hide-scrollbars --window-size=1280,900
	--disable-background-timer-throttling --disable-renderer-backgrounding --disable-backgrounding-occluded-windows --js-flags=--max-old-space-size=1024`

// preferences have a PDF downloaded, and no password offered for saving.
const preferences = `{"plugins":{"always_open_pdf_externally":true},"credentials_enable_service":false,"net":{"network_prediction_options":2},
"signin":{"allowed":false},"safebrowsing":{"enabled":false},"autofill":{"profile_enabled":false,"credit_card_enabled":false}}`
