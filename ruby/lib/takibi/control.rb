# frozen_string_literal: true

require_relative "session"

module Takibi
  # The process's one session, through forks and up to its exit. It takes no Mutex, which a signal's
  # handler could not: Array#pop is atomic.
  module Control
    # Ruby calls _fork for every fork that goes on running Ruby, but for that of daemon.
    module Forks
      def _fork
        Control.session&.before_fork
        super.tap { |pid| Control.after_fork(false) if pid.zero? }
      end

      def daemon(...)
        super.tap { Control.after_fork(true) }
      end
    end

    # exit! runs no finalizer, and so would skip the stop at the exit. Forked workers often use it.
    module Exits
      def exit!(...)
        Control.stop_at_exit if Ractor.current == Ractor.main
        super
      end
    end

    # The same, for the private method that every object has.
    module OwnExits
      define_method(:exit!, Exits.instance_method(:exit!))
      private :exit!
    end

    # For the Rubies that need to know. With only one Ractor, this is the main one.
    module Ractors
      def new(...)
        Control.session&.before_ractor if Ractor.count == 1
        super
      end
    end

    @vacancy = [true]
    @sessions = []

    class << self
      def session = @sessions.last
      def running? = @vacancy.empty?
      def marks? = session&.marks?

      def start(options, family = nil)
        begin_session(Session.new(options, family, !family))
      end

      def stop
        Thread.handle_interrupt(Object => :never) do
          session = @sessions.pop or raise NotRunning, "no profile is being made in this process"
          begin
            session.stop
          ensure
            @vacancy << true
          end
        end
      end

      # Whatever it raised, the child would run the parent's code.
      def after_fork(parent_exits)
        @vacancy = [true]
        child = @sessions.pop&.after_fork(parent_exits)
        begin_session(child) if child
      rescue StandardError => e
        warn "takibi: process #{Process.pid} is not profiled: #{e.message}"
      end

      def stop_at_exit
        stop if session
      rescue StandardError => e
        warn "takibi: #{e.message}"
      end

      private

      def begin_session(session)
        Thread.handle_interrupt(Object => :never) do
          @vacancy.pop or
            raise AlreadyRunning, "a profile is being made already; call Takibi.stop first"
          begin
            install_hooks
            @sessions << session.start
          ensure
            @vacancy << true if @sessions.empty?
          end
        end
        nil
      end

      # A finalizer runs after every at_exit block, such as the one that runs minitest's tests.
      def install_hooks
        return if @last_word

        Process.singleton_class.prepend(Forks, Exits)
        Kernel.singleton_class.prepend(Exits)
        Kernel.prepend(OwnExits)
        Ractor.singleton_class.prepend(Ractors) if Session::HOOKS_HARM
        ObjectSpace.define_finalizer(@last_word = Object.new, proc { stop_at_exit })
      end
    end
  end

  private_constant :Control
end
