/** Spins in compiled code until it is killed or, given an argument, for a while. */
public class Hot {
    static long sink;

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    public static void main(String[] arguments) {
        for (long round = 0; arguments.length == 0 || round < 1500; round++) {
            sink += fibonacci(25);
            if (round == 200) {
                System.out.println("warm");
            }
        }
    }
}
