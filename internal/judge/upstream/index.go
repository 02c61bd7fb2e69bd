package upstream

import "strings"

// index finds a project's advisories and records in constant time. It is built
// when first needed, and dropped by whatever moves them.
type index struct {
	// advisories and named are by id, in upper case.
	advisories map[string]int
	named      map[string]bool
	// sources holds the place of each source's first record.
	sources map[string]int
}

func (p *Project) indexed() *index {
	if p.index != nil {
		return p.index
	}
	p.index = &index{map[string]int{}, map[string]bool{}, map[string]int{}}
	for i := len(p.Advisories) - 1; i >= 0; i-- {
		for _, id := range p.Advisories[i].IDs() {
			p.index.advisories[strings.ToUpper(id)] = i
		}
	}
	for i := len(p.Records) - 1; i >= 0; i-- {
		p.index.add(&p.Records[i], i)
	}
	return p.index
}

func (x *index) add(r *Record, at int) {
	x.sources[r.source()] = at
	for _, id := range r.IDs() {
		x.named[strings.ToUpper(id)] = true
	}
}

// Find returns the advisory that goes by id, or nil.
func (p *Project) Find(id string) *Advisory {
	if i, ok := p.indexed().advisories[strings.ToUpper(id)]; ok {
		return &p.Advisories[i]
	}
	return nil
}

// Knows reports whether an advisory or a record goes by id.
func (p *Project) Knows(id string) bool {
	return p.Find(id) != nil || p.index.named[strings.ToUpper(id)]
}

// Find returns an advisory of any project that goes by id, or nil.
func (db *DB) Find(id string) *Advisory {
	if p := db.Whose(id); p != nil {
		return p.Find(id)
	}
	return nil
}

// Whose returns the first project that has an advisory by that id, or nil.
func (db *DB) Whose(id string) *Project {
	for _, p := range db.Engines {
		if p.Find(id) != nil {
			return p
		}
	}
	return nil
}
