package render_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/render"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// pageFaults lists what is wrong with the page as it is laid out now.
const pageFaults = `(() => {
	const faults = new Set(), all = selector => [...document.querySelectorAll(selector)];
	const want = (ok, fault) => ok || faults.add(fault);
	const root = document.documentElement;
	want(root.scrollWidth <= root.clientWidth, "the page scrolls sideways");
	want(!all("script, img, iframe, object, [src]").length, "it has a script or loads something");
	want(document.querySelector("main > section").id == "matrix", "the matrix is not first");
	for (const a of all("a")) {
		const to = a.getAttribute("href");
		want(to[0] == "#" && document.getElementById(to.slice(1))?.checkVisibility(), "a link leads nowhere: " + to);
	}
	want(all(".matrix tbody td").every(cell => cell.querySelector("a")), "a cell has no link to its evidence");
	if (matchMedia("print").matches) {
		want(all(".scroll").every(box => box.scrollWidth <= box.clientWidth), "a grid is cut off in print");
	}

	// No two marks of a grid differ by colour alone.
	for (const grid of all(".grid")) {
		const looks = {};
		for (const cell of grid.querySelectorAll("tbody td:not(.sum)")) {
			want(cell.textContent && (looks[cell.textContent] ??= cell.className) == cell.className, "only colour tells " + cell.title);
		}
	}
	for (const e of all(".unknown, .good, .on, .quiet")) {
		want(getComputedStyle(e).backgroundImage.includes("gradient") == e.matches(".unknown"), "unmeasured does not stand apart: " + e.className);
	}

	// WCAG 2, level AA.
	const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = e => { const c = getComputedStyle(e).backgroundColor; return c == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : c; };
	for (const e of all("body *").filter(e => e.firstChild?.nodeValue?.trim() && e.checkVisibility())) {
		const [a, b] = [light(getComputedStyle(e).color), light(behind(e))];
		want(Math.max(a, b) / Math.min(a, b) >= 4.5, "low contrast: " + e.tagName + "." + e.className);
	}
	want((light(behind(document.body)) < 0.2) == matchMedia("screen and (prefers-color-scheme: dark)").matches, "the wrong colour scheme");
	return [...faults];
})()`

// TestPageInChromium lays the page out with scripts off. To look at it, name a
// folder in SANDGAUGE_SCREENSHOTS.
func TestPageInChromium(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	pages := map[string]string{}
	for name, r := range map[string]*report.Report{"1": fake.Fleet(1), "5": fake.Fleet(5), "20": fake.Fleet(20), "gate": everyOutcome(t), "hostile": poisoned(t, hostile)} {
		pages["/"+name] = rendered(t, render.HTML, r, render.Options{Released: func(report.Engine) report.Date { return fake.Day("2026-01-05") }})
	}
	var others atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == "" {
			others.Add(1)
		}
		fmt.Fprint(w, pages[r.URL.Path])
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))

	for path := range pages {
		must(nil, chromedp.Do(ctx, chromedp.Navigate(server.URL+path)))
		for _, view := range []struct {
			name, media, scheme string
			width               int64
		}{{"light", "screen", "light", 1280}, {"dark", "screen", "dark", 800}, {"phone", "screen", "light", 360}, {"print", "print", "dark", 716}} {
			must(chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Media: view.media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
			}))
			must(nil, chromedp.Do(ctx, chromedp.EmulateViewport(view.width, 800)))
			faults, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](pageFaults))
			if must(nil, err); len(faults) > 0 {
				t.Errorf("%s, %s: %q", path, view.name, faults)
			}
			if dir := os.Getenv("SANDGAUGE_SCREENSHOTS"); dir != "" {
				png, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
				must(nil, err)
				must(nil, os.WriteFile(filepath.Join(dir, path+"-"+view.name+".png"), png, 0o644))
			}
		}
	}
	pdf, err := chromedp.Call(ctx, page.PrintToPDF, page.PrintToPDFParams{})
	if err != nil || !bytes.HasPrefix(pdf.Data, []byte("%PDF")) || others.Load() > 0 {
		t.Errorf("printing: %v; %d requests beside the pages", err, others.Load())
	}
}
