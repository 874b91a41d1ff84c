# frozen_string_literal: true

# with_java.rb LIBJLI ARGUMENT...: runs a JVM in this process, and works in Ruby until that ends.

require "fiddle"

def works_in_ruby = 10_000.times { |number| number * number }

types = %i[int voidp int voidp int voidp voidp voidp voidp voidp char char char int]
types = types.map { |name| Fiddle.const_get("TYPE_#{name.upcase}") }
launch = Fiddle::Function.new(Fiddle.dlopen(ARGV.shift)["JLI_Launch"], types, Fiddle::TYPE_INT)
words = ["java", *ARGV]
java = Thread.new do
  launch.call(words.size, [*words, nil].pack("p*"), 0, nil, 0, nil, "", "", "java", "java", 0, 0,
              0, 0)
end
works_in_ruby while java.alive?
$stdout.flush
exit!(java.value)
