// These mirror the works in bench/works/tasks.hpp and bench/weft.
package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var works = map[string]work{
	"round_trip":    timed(func(count int) int { return roundTrip(count, 1) }),
	"rendezvous":    timed(func(count int) int { return roundTrip(count, 0) }),
	"stream":        timed(func(count int) int { return stream(count, 1) }),
	"many_to_many":  timed(func(count int) int { return stream(count, 8) }),
	"spawn_batch":   timed(func(count int) int { return batch(count, func() {}) }),
	"sleepers":      timed(func(count int) int { return batch(count, func() { time.Sleep(time.Millisecond) }) }),
	"park_cancel":   timed(func(count int) int { return park(count, func() {}) }),
	"skynet":        timed(func(count int) int { check(skynet(0, count) == sumBelow(count)); return count }),
	"ring":          timed(ring),
	"select":        timed(selectOfTwo),
	"spawn_join":    timed(spawnJoin),
	"yield":         timed(yield),
	"timeout":       timed(timeout),
	"parked_memory": parkedMemory,
}

func together(count int, body func(index int)) {
	var running sync.WaitGroup
	running.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			defer running.Done()
			body(index)
		}(i)
	}
	running.Wait()
}

func roundTrip(count, capacity int) int {
	there, back := make(chan int, capacity), make(chan int, capacity)
	go func() {
		for value := range there {
			back <- value + 1
		}
	}()
	for i := 0; i < count; i++ {
		there <- i
		check(<-back == i+1)
	}
	close(there)
	return count
}

func sendBelow(count int, values chan<- int) {
	for i := 0; i < count; i++ {
		values <- i
	}
}

func stream(count, pairs int) int {
	values := make(chan int, 128)
	go func() {
		together(pairs, func(int) { sendBelow(count, values) })
		close(values)
	}()
	var total atomic.Int64
	together(pairs, func(int) {
		part := 0
		for value := range values {
			part += value
		}
		total.Add(int64(part))
	})
	check(int(total.Load()) == pairs*sumBelow(count))
	return pairs * count
}

func selectOfTwo(count int) int {
	a, b := make(chan int, 128), make(chan int, 128)
	go sendBelow(count, a)
	go sendBelow(count, b)
	total := 0
	for i := 0; i < 2*count; i++ {
		select {
		case value := <-a:
			total += value
		case value := <-b:
			total += value
		}
	}
	check(total == 2*sumBelow(count))
	return 2 * count
}

func ring(members int) int {
	const laps = 100
	links := make([]chan int, members)
	for i := range links {
		links[i] = make(chan int, 1)
	}
	links[0] <- 0
	together(members, func(i int) {
		in, out := links[i], links[(i+1)%members]
		for lap := 0; lap < laps; lap++ {
			out <- <-in + 1
		}
	})
	check(<-links[0] == members*laps)
	return members * laps
}

func spawnJoin(count int) int {
	var running sync.WaitGroup
	total := 0
	for i := 0; i < count; i++ {
		running.Add(1)
		go func(value int) {
			total += value
			running.Done()
		}(i)
		running.Wait()
	}
	check(total == sumBelow(count))
	return count
}

func batch(count int, body func()) int {
	var total atomic.Int64
	together(count, func(i int) {
		body()
		total.Add(int64(i))
	})
	check(int(total.Load()) == sumBelow(count))
	return count
}

func yield(turns int) int {
	return turns * batch(2, func() {
		for i := 0; i < turns; i++ {
			runtime.Gosched()
		}
	})
}

func skynet(first, count int) int {
	if count < 10 {
		return first
	}
	var total atomic.Int64
	together(10, func(i int) { total.Add(int64(skynet(first+i*count/10, count/10))) })
	return int(total.Load())
}

func timeout(count int) int {
	for i := 0; i < count; i++ {
		limited, cancel := context.WithTimeout(context.Background(), time.Hour)
		check(limited.Err() == nil)
		cancel()
	}
	return count
}

// park calls inspect while count goroutines wait, and then cancels them.
func park(count int, inspect func()) int {
	scope, cancel := context.WithCancel(context.Background())
	var parking sync.WaitGroup
	parking.Add(count)
	go func() {
		parking.Wait()
		inspect()
		cancel()
	}()
	return batch(count, func() {
		parking.Done()
		<-scope.Done()
	})
}

var memoryAtStart = memoryInUse()

// parkedMemory reads bytes per goroutine.
func parkedMemory(count int) (bytes float64) {
	runtime.GC()
	park(count, func() { bytes = float64(memoryInUse()-memoryAtStart) / float64(count) })
	return bytes
}
