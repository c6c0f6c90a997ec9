void transpose(const float *from, float *to, int size);
