! Fortran's names and arrays. It waits in advance() until its input ends.
module physics
  implicit none
  type particle
    integer :: id
    real(8) :: pos(3)
    character(len=5) :: tag
    integer, allocatable :: near(:)
  end type
  integer :: step = 7 ! also a function of the C library
  integer :: grid(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  integer :: shifted(-1:2) = [10, 20, 30, 40]
  integer, allocatable, target :: matrix(:, :)
  integer, allocatable :: later(:)
  integer, pointer :: row(:)
  type(particle) :: p
contains
  subroutine advance(n, assumed, sized)
    integer :: n, assumed(0:), sized(n), status

    sized(n) = assumed(n - 1)
    print *
    flush (6)
    read (*, *, iostat=status)
  end subroutine
end module

program arrays
  use physics
  integer :: first, buffer, own(3) = [7, 8, 9]
  common /block/ first, buffer ! also a static of the C library

  buffer = 12
  allocate (matrix(2, 0:2))
  matrix = grid + 10
  row => matrix(1, :)
  p = particle(3, [1d0, 2d0, 3d0], "abc", [4, 5])
  call advance(3, own, own)
end program
