// The Go peer: PROGRAM WORK SIZE THREADS REPETITIONS SECONDS prints the figure of each repetition, one to a line.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// A work takes one reading: nanoseconds per item, unless it says otherwise.
type work func(size int) float64

// timed makes a work of a program that returns how many items it handled.
func timed(program func(size int) int) work {
	return func(size int) float64 {
		start := time.Now()
		items := program(size)
		return float64(time.Since(start)) / float64(items)
	}
}

func check(right bool) {
	if !right {
		panic("wrong result")
	}
}

func sumBelow(count int) int { return count * (count - 1) / 2 }

// memoryInUse is the resident memory and the page tables of this process, in bytes.
func memoryInUse() (bytes int) {
	status, err := os.ReadFile("/proc/self/status")
	check(err == nil)
	for _, match := range regexp.MustCompile(`Vm(?:RSS|PTE):\s*(\d+)`).FindAllStringSubmatch(string(status), -1) {
		kibibytes, _ := strconv.Atoi(match[1])
		bytes += kibibytes * 1024
	}
	return bytes
}

func main() {
	var name string
	var size, threads, repetitions int
	var seconds float64
	_, err := fmt.Sscan(strings.Join(os.Args[1:], " "), &name, &size, &threads, &repetitions, &seconds)
	read := works[name]
	if err != nil || read == nil {
		log.Fatal("usage: WORK SIZE THREADS REPETITIONS SECONDS")
	}
	runtime.GOMAXPROCS(threads)
	for ; repetitions > 0; repetitions-- {
		total, readings := 0.0, 0.0
		for start := time.Now(); readings == 0 || time.Since(start).Seconds() < seconds; readings++ {
			total += read(size)
		}
		fmt.Println(total / readings)
	}
}
