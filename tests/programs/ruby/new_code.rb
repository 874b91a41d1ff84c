# frozen_string_literal: true

# new_code.rb ROUNDS: each round defines a chain of new methods, runs it, and prints a line.

CHAIN = 40

def spin
  deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.0005
  nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
end

$stdout.sync = true
Integer(ARGV.first).times do |round|
  names = Array.new(CHAIN) { |link| "step_#{link}_of_#{round}" }
  source = [*names, "spin"].each_cons(2).map { |name, callee| "def #{name} = #{callee}\n" }.join
  Class.new { class_eval(source, "made.rb", 1) }.new.send(names.first)
  puts round
  sleep 0.01
end
