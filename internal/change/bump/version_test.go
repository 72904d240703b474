package bump

import "testing"

func TestMeasure(t *testing.T) {
	for _, c := range [][4]string{
		{"npm", "4.17.20", "4.17.21", Patch},
		{"npm", "1.9.0", "1.10.0", Minor},
		{"npm", "1.9.9", "2.0.0", Major},
		{"npm", "0.3.1", "0.4.0", Major},
		{"npm", "0.3.1", "0.3.2", Patch},
		{"npm", "2.0.1", "2.0.0", Unknown},
		{"npm", "1.0.0", "1.0.0", Unknown},
		{"npm", "1.0.0", "latest", Unknown},
		{"npm", "1.0.0", "1.0.1-0", Prerelease},
		{"npm", "1.0.0", "1.0.1-anything", Prerelease},
		{"npm", "1.0.0-rc.2", "1.0.0-rc.1", Unknown},
		{"npm", "1.0.0", "1.0.0-rc.1", Unknown},
		{"npm", "1.0.0-rc.1", "1.0.0", Prerelease},
		{"npm", "1.0.0-rc.1", "2.0.0", Major},
		{"npm", "1.99999999999999999999.0", "1.100000000000000000000.0", Minor},
		{"npm", "^1.2.0", "^1.2.4", Patch},
		{"npm", "^1.2.0", "1.2.4", Patch},
		{"npm", "1.2.0", ">=1.2.1", Unknown},
		{"npm", "^1.0.0", "^1.0.0 || ^2.0.0", Major},
		{"npm", "1.x", "2.x", Major},
		{"npm", "1.2.0", "1.x", Unknown},
		{"bundler", "6.1.0", "6.2.0.pre.1", Prerelease},
		{"", "6.1.0", "6.2.0.pre.1", Prerelease},
		{"bundler", "7.0.4", "7.0.4.1", Patch},
		{"bundler", "~> 3.1", ">= 3.1, < 5.0", Major},
		{"pip", "3.1.0", "3.2.0b1", Prerelease},
		{"pip", "3.1", "3.1.post1", Patch},
		{"pip", ">=1.4,<2.0", ">=1.4,<2.1", Major},
		{"pip", ">=1.4,<1.6", ">=1.4,<1.7", Minor},
		{"pip", "2023.11.17", "2024.2.2", Major},
		{"pip", "2024.02.02", "2024.07.04", Minor},
		{"gomod", "v20.1.0+incompatible", "v20.1.3+incompatible", Patch},
		{"gomod", "v0.0.0-20230101000000-aaaaaaaaaaaa", "v0.0.0-20240101000000-bbbbbbbbbbbb", Digest},
		{"gomod", "v0.0.0-20240101000000-aaaaaaaaaaaa", "v0.0.0-20230101000000-bbbbbbbbbbbb", Unknown},
		{"gomod", "v0.0.0-20230101000000-aaaaaaaaaaaa", "v0.0.1", Major},
		{"gomod", "v1.2.3", "v1.2.4-0.20240101000000-bbbbbbbbbbbb", Digest},
		{"maven", "31.0-jre", "31.1-jre", Minor},
		{"maven", "5.6.1.Final", "5.6.2.Final", Patch},
		{"maven", "5.6.1", "5.7.0-M1", Prerelease},
		{"maven", "1.8-2", "1.8-3", Patch},
		{"maven", "410.va_1b_2c3d4e5f6", "415.v0a1b_2c3d4e5f", Major},
		{"docker", "20.1.0-alpine3.18", "20.1.1-alpine3.19", Minor},
		{"docker", "3.9.1-jdk17", "3.9.2-jdk21", Major},
		{"docker", "3.12.1-bullseye", "3.12.2-bookworm", Unknown},
		{"docker", "3.12@sha256:aaaaaaaa", "3.12@sha256:bbbbbbbb", Digest},
		{"github-actions", "v3", "v4", Major},
		{"gitsubmodule", "1234567", "89abcde", Digest},
	} {
		if got := measure(c[1], c[2], c[0]).String(); got != c[3] {
			t.Errorf("%s %s to %s: got %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
}
